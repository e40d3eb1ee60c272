#include "backends/cpu/kernels/gemm_tile.h"

namespace twite::cpu {
namespace {

struct FloatMath : FromBias {
  using Scalar = float;
  using Sum = F32;
  using Task = const GemmTask&;  // From a copy, GCC hoists so much that the weights spill.
  static constexpr Word kWord = Word::kFloat;
  static constexpr int kHeaderRows = 1;
  static constexpr int kTemporaries = kIsa == Isa::kScalar ? 1 : 0;

  TWITE_INLINE static F32 add(F32 sum, F32 x, F32 w) { return fma(x, w, sum); }

  template <int kRows, int kVectors>
  TWITE_INLINE static void finish(F32 (&sums)[kRows][kVectors], const GemmTask& task,
                                  ptrdiff_t first) {
    // Clamping takes slots from the multiplies, so an open side is skipped.
    if (const float low = task.float_range.low; low != -__builtin_inff()) {
      TWITE_FOR_TILE(r, v) sums[r][v] = max(splat(low), sums[r][v]);
    }
    if (const float high = task.float_range.high; high != __builtin_inff()) {
      TWITE_FOR_TILE(r, v) sums[r][v] = min(splat(high), sums[r][v]);
    }
    store_tile(sums, task, first, [](F32 sum, int) { return sum; });
  }
};

}  // namespace

template <>
const FloatGemmKernels& table<FloatGemmKernels, kIsa>() {
  static constexpr FloatGemmKernels kTable{gemm_kernels<FloatMath>()};
  return kTable;
}

}  // namespace twite::cpu
