#pragma once

#include "backends/cpu/kernels/gemm_tile.h"
#include "backends/cpu/simd/math.h"

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

struct FloatMath : BasicMath {
  using Scalar = float;
  using Sum = F32;
  using Weights = F32;
  using Task = const GemmTask&;  // From a copy, GCC hoists so much that the weights spill.
  static constexpr Word kWord = Word::kFloat;
  static constexpr const char* kName = "f32";
  static constexpr int kHeaderRows = 1;
  static constexpr int kTemporaries = kIsa == Isa::kScalar ? 1 : 0;

  TWITE_INLINE static F32 add(F32 sum, auto x, F32 w) { return fma(x, w, sum); }

  template <int kRows, int kVectors>
  TWITE_INLINE static void finish(F32 (&sums)[kRows][kVectors], const GemmTask& task,
                                  ptrdiff_t first) {
    const FloatTail& tail = task.tail;
    if (tail.addend) add_rows(sums, tail, first);
    // Clamping takes slots from the multiplies, so an open side is skipped.
    if (const float low = task.float_range.low; low != -__builtin_inff()) {
      TWITE_FOR_TILE(r, v) sums[r][v] = at_least(sums[r][v], splat(low));
    }
    if (const float high = task.float_range.high; high != __builtin_inff()) {
      TWITE_FOR_TILE(r, v) sums[r][v] = at_most(sums[r][v], splat(high));
    }
    if (tail.slopes) {
      TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
        const F32 slope = load_first(tail.slopes + v * kLanes, task.channels - v * kLanes);
        TWITE_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = prelu(sums[r][v], slope);
      }
    } else if (tail.hard_swish) {
      TWITE_FOR_TILE(r, v) sums[r][v] = hard_swish(sums[r][v]);
    }

    const ptrdiff_t stride = task.output_stride, rest = task.channels - (kVectors - 1) * kLanes;
    std::byte* to = task.output + first * stride;
    const auto store_rows = [&](auto store_last) TWITE_INLINE_LAMBDA {
      TWITE_UNROLL for (int r = 0; r < kRows; ++r, to += stride) {
        TWITE_UNROLL for (int v = 0; v + 1 < kVectors; ++v) store(to + v * kBytes, sums[r][v]);
        store_last(to + (kVectors - 1) * kBytes, sums[r][kVectors - 1]);
      }
    };
    if (__builtin_expect(rest == kLanes, true))
      return store_rows([](void* at, F32 x) TWITE_INLINE_LAMBDA { store(at, x); });
    store_rows([rest](void* at, F32 x) TWITE_INLINE_LAMBDA { store_floats(at, x, rest); });
  }

  template <int kRows, int kVectors>
  TWITE_INLINE static void add_rows(F32 (&sums)[kRows][kVectors], const FloatTail& tail,
                                    ptrdiff_t first) {
    const ptrdiff_t stride = tail.addend_stride;
    TWITE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const float* from = tail.addend + first * stride + v * kLanes;
      const ptrdiff_t count = tail.addend_channels - v * kLanes;
      if (__builtin_expect(count >= kLanes, true)) {
        TWITE_UNROLL for (int r = 0; r < kRows; ++r, from += stride) sums[r][v] += load<F32>(from);
      } else if (count > 0) {
        TWITE_UNROLL for (int r = 0; r < kRows; ++r, from += stride) {
          sums[r][v] += load_bytes<F32>(from, count * 4);
        }
      }
    }
  }
};

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
