#include "backends/cpu/kernels/gemm_integer.h"

namespace twite::cpu {
namespace {

#ifdef __AVX2__
TWITE_INLINE I32 add_halves(I32 sum, I16 v) { return dot_pairs(sum, v, splat<int16_t>(1)); }

struct NarrowMath : IntegerMath<Word::kQuad> {
  static constexpr int kTemporaries = 2;

  TWITE_INLINE static I32 add(I32 sum, I32 x, I32 w) {
    return add_halves(sum, dot_byte_pairs(U8(x), I8(w)));
  }

  // One pass over all the excess, with no branch that depends on the data.
  template <int kVectors>
  TWITE_INLINE static void prepare(const GemmTask& task) {
    const Corrections corrections = task.corrections;
    const std::byte* const weights = task.panel + kHeaderRows * kVectors * kBytes;
    U32 bias[kVectors];
    I32 sums[kVectors] = {};
    TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
      bias[v] = load<U32>(task.panel + v * kBytes);
      store(corrections.starts + v * kBytes, bias[v]);
    }
    for (const Excess* e = corrections.excess; e != corrections.excess + corrections.count; ++e) {
      const U8 above = U8(splat(e->above)), below = U8(splat(e->below));
      const I32 keep = splat(e->same_pixel);
      const std::byte* const row = weights + size_t{e->word} * kVectors * kBytes;
      std::byte* const start = corrections.starts + e->start;
      TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
        const I8 w = load<I8>(row + v * kBytes);
        sums[v] = add_halves(sums[v] & keep, dot_byte_pairs(above, w) - dot_byte_pairs(below, w));
        store(start + v * kBytes, U32(sums[v]) + bias[v]);
      }
    }
  }

  TWITE_INLINE static const std::byte* start(const GemmTask& task, ptrdiff_t pixel) {
    return task.corrections.starts + task.corrections.start_offsets[pixel];
  }
};

bool narrow(std::byte* bytes, std::byte* excess, ptrdiff_t count, uint8_t base) {
  U8 any{};
  for (ptrdiff_t i = 0; i < count; i += kBytes) {
    const U8 x = load<U8>(bytes + i), raised = max(x, splat(base)) - base;
    const I16 too_large = dot_byte_pairs(raised, splat<int8_t>(1)) > 256;
    const U8 kept = min(raised, ~(U8(too_large) & 127)), rest = x - base - kept;
    store(bytes + i, kept);
    store(excess + i, rest);
    any |= rest;
  }
  return nonzero_lanes(I32(any)) != 0;
}

void find_excess(GemmTask& task, const std::byte* excess) {
  const GemmTask t = task;
  __builtin_memset(t.corrections.start_offsets, 0, t.pixels * sizeof(uint32_t));
  Excess* next = t.corrections.excess;
  uint32_t start = 0;
  const uint32_t last_lanes = (2U << (t.run_words - 1) % kLanes) - 1;
  for (ptrdiff_t pixel = 0; excess && pixel < t.pixels; ++pixel) {
    int32_t same_pixel = 0;
    for (ptrdiff_t run = 0; run < t.runs; ++run) {
      const std::byte* const words = excess + t.pixel_offsets[pixel] + t.run_offsets[run];
      for (ptrdiff_t first = 0; first < t.run_words; first += kLanes) {
        uint32_t lanes = nonzero_lanes(load<I32>(words + 4 * first));
        if (__builtin_expect(lanes == 0, true)) continue;
        if (first + kLanes >= t.run_words) lanes &= last_lanes;
        for (; lanes; lanes &= lanes - 1) {
          const ptrdiff_t word = first + __builtin_ctz(lanes);
          const auto bytes = load<uint32_t>(words + 4 * word);
          const uint32_t signs = bytes >> 7 & 0x01010101, negative = signs * 255;
          start += ~same_pixel & kStartVectors * kBytes;
          *next++ = {bytes & ~negative, (~bytes & negative) + signs, same_pixel,
                     static_cast<uint32_t>(run * t.run_words + word), start};
          t.corrections.start_offsets[pixel] = start;
          same_pixel = -1;
        }
      }
    }
  }
  task.corrections.count = next - t.corrections.excess;
}

constexpr NarrowGemmKernels kKernels{gemm_kernels<NarrowMath>(), narrow, find_excess};
#else
constexpr NarrowGemmKernels kKernels{};
#endif

}  // namespace

template <>
const NarrowGemmKernels& table<NarrowGemmKernels, kIsa>() {
  return kKernels;
}

}  // namespace twite::cpu
