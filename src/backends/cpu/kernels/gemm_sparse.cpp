#include "backends/cpu/kernels/gemm_sparse.h"

#include "backends/cpu/kernels/gemm_float.h"

namespace twite::cpu {
namespace {

#ifdef __AVX2__
constexpr int kPanelVectors = kRegisters == 32 ? 3 : 2, kRowBytes = kPanelVectors * kBytes;
constexpr ptrdiff_t kStretch = kBytes == 64 ? 48 : 64;  // Makes about 24 KB of weights.

// Moves the lanes of x that `mask` picks to the front, and returns where they were.
#ifdef __AVX512F__
TWITE_INLINE I32 compress(F32& x, uint32_t mask) {
  const I32 lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  // Merging forms, since the zeroing ones wait on their destination on AMD.
  x = _mm512_mask_compress_ps(x, mask, x);
  return I32(_mm512_mask_compress_epi32(Bits(lanes), mask, Bits(lanes)));
}
#else
struct SetBits {
  constexpr SetBits() {
    for (int mask = 0; mask < 256; ++mask) {
      for (int bit = 0, count = 0; bit < 8; ++bit) {
        if (mask >> bit & 1) of[mask][count++] = static_cast<uint8_t>(bit);
      }
    }
  }
  uint8_t of[256][8] = {};
};

TWITE_INLINE I32 compress(F32& x, uint32_t mask) {
  static constexpr SetBits kSetBits;
  const I32 lanes = load_as_i32(kSetBits.of[mask]);
  x = _mm256_permutevar8x32_ps(x, Bits(lanes));
  return lanes;
}
#endif

const float* run_of(const GemmTask& task, ptrdiff_t pixel, ptrdiff_t run) {
  return reinterpret_cast<const float*>(task.input + task.pixel_offsets[pixel] +
                                        task.run_offsets[run]);
}

float sampled_density(const GemmTask& task) {
  constexpr int kSamples = 4;
  ptrdiff_t count = 0;
  for (int i = 0; i < kSamples; ++i) {
    const float* x = run_of(task, task.pixels * (2 * i + 1) / (2 * kSamples), task.runs / 2);
    for (ptrdiff_t k = 0; k < task.run_words; k += kLanes) {
      count += __builtin_popcount(nonzero_lanes(I32(load_first(x + k, task.run_words - k))));
    }
  }
  return static_cast<float>(count) / static_cast<float>(kSamples * task.run_words);
}

bool gather(const GemmTask& task, const Nonzeros& all, float max_density) {
  if (sampled_density(task) > max_density) return false;
  const ptrdiff_t pixels = task.pixels, words = task.run_words,
                  room = pixels * kStretch + kGatherSlack;
  for (ptrdiff_t pixel = 0; pixel < pixels; ++pixel) {
    Nonzeros to = all;
    for (ptrdiff_t run = 0; run < task.runs; ++run) {
      const float* x = run_of(task, pixel, run);
      for (ptrdiff_t left = words; left > 0; left -= kStretch, x += kStretch) {
        size_t end = pixel ? to.ends[pixel - 1] : 0;
        I32 first_row{};
        const auto keep = [&](F32 v) TWITE_INLINE_LAMBDA {
          const uint32_t mask = nonzero_lanes(I32(v));
          store(to.rows + end, compress(v, mask) * kRowBytes + first_row);
          store(to.values + end, v);
          end += __builtin_popcount(mask);
          first_row += kLanes * kRowBytes;
        };
        const ptrdiff_t count = min(left, kStretch);
        ptrdiff_t k = 0;
        for (; k + kLanes <= count; k += kLanes) keep(load<F32>(x + k));
        if (k < count) keep(load_first(x + k, count - k));
        to.ends[pixel] = static_cast<uint32_t>(end);
        to = {to.values + room, to.rows + room, to.ends + pixels};
      }
    }
  }
  return true;
}

template <int kPanels>
void multiply(const GemmTask& task, const Nonzeros& all, float* partial) {
  constexpr int kVectors = kPanels * kPanelVectors;
  const ptrdiff_t pixels = task.pixels, room = pixels * kStretch + kGatherSlack;
  const ptrdiff_t depth = task.runs * task.run_words, panel_bytes = (1 + depth) * kRowBytes;
  Nonzeros from = all;
  for (ptrdiff_t done = 0; done < depth;) {
    const ptrdiff_t count = min(kStretch, task.run_words - done % task.run_words);
    const std::byte* weights[kPanels];
    TWITE_UNROLL for (int p = 0; p < kPanels; ++p) {
      weights[p] = task.panel + p * panel_bytes + (1 + done) * kRowBytes;
    }
    const bool is_first = done == 0, is_last = (done += count) == depth;
    // The pixels share the fetching of the next stretch, which may lie past the weights.
    uintptr_t ahead = count * kRowBytes + (is_last ? (kPanels - 1) * panel_bytes : 0);
    const ptrdiff_t lines = (kStretch * kRowBytes / 64 + pixels - 1) / pixels;
    const uintptr_t stop = ahead + kStretch * kRowBytes;
    size_t i = 0;
    for (ptrdiff_t pixel = 0; pixel < pixels; ++pixel) {
      for (ptrdiff_t line = 0; line < lines && ahead < stop; ++line, ahead += 64) {
        TWITE_UNROLL for (int p = 0; p < kPanels; ++p) {
          __builtin_prefetch(
              reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(weights[p]) + ahead), 0, 2);
        }
      }
      F32 sums[1][kVectors];
      float* const held = partial + pixel * kVectors * kLanes;
      if (is_first) {
        TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[0][v] =
              load<F32>(weights[v / kPanelVectors] - kRowBytes + v % kPanelVectors * kBytes);
        }
      } else {
        TWITE_UNROLL for (int v = 0; v < kVectors; ++v) sums[0][v] = load<F32>(held + v * kLanes);
      }
      for (const size_t end = from.ends[pixel]; i < end; ++i) {
        const F32 x = splat(from.values[i]);
        const size_t row = from.rows[i];
        TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
          const std::byte* w = weights[v / kPanelVectors] + row + v % kPanelVectors * kBytes;
          sums[0][v] = fma(x, load<F32>(w), sums[0][v]);
        }
      }
      if (is_last) {
        FloatMath::finish(sums, task, pixel);
      } else {
        TWITE_UNROLL for (int v = 0; v < kVectors; ++v) store(held + v * kLanes, sums[0][v]);
      }
    }
    from = {from.values + room, from.rows + room, from.ends + pixels};
  }
}

#ifdef __AVX512F__
constexpr SparseGemmKernels kKernels{
    3, 3, kStretch, gather, {nullptr, nullptr, nullptr, multiply<3>}};
#else
constexpr SparseGemmKernels kKernels{
    4,
    6,
    kStretch,
    gather,
    {nullptr, nullptr, nullptr, nullptr, multiply<4>, multiply<5>, multiply<6>}};
#endif
#else
constexpr SparseGemmKernels kKernels{};
#endif

}  // namespace

template <>
const SparseGemmKernels& table<SparseGemmKernels, kIsa>() {
  return kKernels;
}

}  // namespace twite::cpu
