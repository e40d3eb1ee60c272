#include "backends/cpu/kernels/gemm_float.h"

// Tiles that multiply and add in f16, eight lanes at a time.

namespace twite::cpu {
namespace {

// An f16 sum of n terms is wrong by about sqrt(n) / 5000, so it is moved into an f32 one after
// this many words. That adds a twentieth to the time.
constexpr ptrdiff_t kStretchWords = 64;

// The end of one pixel's sums, of which the last vector may lie wholly past the channels.
template <int kVectors>
[[gnu::noinline]] void finish_row(const F32* totals, const GemmTask& task, ptrdiff_t pixel) {
  if constexpr (kVectors % 2 == 0) {
    if (task.channels <= (kVectors - 1) * kLanes)
      return finish_row<kVectors - 1>(totals, task, pixel);
  }
  F32 sums[1][kVectors];
  TWITE_UNROLL for (int v = 0; v < kVectors; ++v) sums[0][v] = totals[v];
  FloatMath::finish(sums, task, pixel);
}

struct HalfMath : FloatMath {
  using Sum = float16x8_t;
  using Weights = Sum;
  static constexpr Word kWord = Word::kHalf;
  static constexpr const char* kName = "f16";
  static constexpr int kSumLanes = 2 * kLanes, kTermsPerWord = 2;
  static constexpr bool kHasOwnTile = true;

  template <int kIndex>
  TWITE_INLINE static Sum add(Sum sum, Lane<kIndex> x, Sum w) {
    TWITE_BY_LANE("fmla %0.8h, %1.8h, %2.h", "x", sum, x, w);
  }

  template <int kRows, int kVectors>
  TWITE_INLINE static void tile(const GemmTask& task, ptrdiff_t first,
                                const std::byte* const* pixel, const std::byte* weights,
                                NextPanel& next_panel) {
    F32 totals[kRows][2 * kVectors];
    const std::byte* so_far = task.panel;  // The biases, and then the totals.
    ptrdiff_t pitch = 0;
    const ptrdiff_t* run = task.run_offsets;
    const ptrdiff_t* const last_run = run + task.runs - 1;
    ptrdiff_t k = *run, run_end = k + 4 * task.run_words;
    for (bool more = true; more;) {
      Sum sums[kRows][kVectors];
      TWITE_FOR_TILE(r, v) sums[r][v] = Sum{};
      for (ptrdiff_t room = 4 * kStretchWords; more && room > 0;) {
        const ptrdiff_t end = min(run_end, k + room);
        add_run<HalfMath>(sums, pixel, k, end, weights, next_panel);
        room -= end - k;
        k = end;
        if (k != run_end) continue;
        more = run != last_run;
        if (more) k = *++run;
        run_end = k + 4 * task.run_words;
      }
      TWITE_FOR_TILE(r, v) {
        const std::byte* const from = so_far + r * pitch + 2 * v * kBytes;
        store(&totals[r][2 * v], load<F32>(from) + vcvt_f32_f16(vget_low_f16(sums[r][v])));
        store(&totals[r][2 * v + 1], load<F32>(from + kBytes) + vcvt_high_f32_f16(sums[r][v]));
      }
      so_far = reinterpret_cast<const std::byte*>(totals);
      pitch = sizeof *totals;
    }
    for (int r = 0; r < kRows; ++r) finish_row<2 * kVectors>(totals[r], task, first + r);
  }
};

void round_rows(const RowCopy& shared) {
  RowCopy rows = shared;
  rows.count /= 4;
  for_each_piece<2 * kLanes, 2, 4>(rows, [](std::byte* to, const std::byte* from, ptrdiff_t n) {
    if (n == 2 * kLanes) {
      return store(to, vcvt_high_f16_f32(vcvt_f16_f32(load<F32>(from)), load<F32>(from + kBytes)));
    }
    for (ptrdiff_t i = 0; i < n; ++i) store(to + 2 * i, __fp16(load<float>(from + 4 * i)));
  });
}

}  // namespace

template <>
const RoundingGemmKernels& table<RoundingGemmKernels, kIsa>() {
  static constexpr RoundingGemmKernels kTable{gemm_kernels<HalfMath>(round_rows)};
  return kTable;
}

}  // namespace twite::cpu
