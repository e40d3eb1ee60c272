#include "backends/cpu/kernels/gemm_integer.h"
#ifdef __ARM_FEATURE_MATMUL_INT8
#include "backends/cpu/kernels/gemm_i8mm.h"
#endif

namespace twite::cpu {
namespace {

template <class Weight>
struct QuadMath : IntegerMath<Word::kQuad> {
  using Weights = Vector<Weight>;
  static constexpr bool kSignedWeights = Weight(-1) < 0;
  static constexpr bool kSignedInputs = kSignedWeights && BasicMath::kSignedInputs;
  static constexpr const char* kName = kSignedWeights ? "i8" : "u8";
  static constexpr int kTemporaries = 0;

  TWITE_INLINE static I32 add(I32 sum, I32 x, I32 w) {
    return dot_quads(sum, Vector<DotInput>(x), I8(w));
  }
  template <int kIndex>
  TWITE_INLINE static I32 add(I32 sum, Lane<kIndex> x, Weights w) {
    return dot_quads(sum, x, w);
  }
};

template <class Weight>
constexpr GemmKernels quad_kernels() {
#ifdef __ARM_FEATURE_MATMUL_INT8
  // One row would fill only half of each matrix.
  return gemm_kernels<MatrixMath<QuadMath<Weight>>, QuadMath<Weight>>();
#else
  return gemm_kernels<QuadMath<Weight>>();
#endif
}

// Arm multiplies bytes of one sign, so it has tiles for each.
template <class Unsigned>
constexpr GemmKernels kUnsignedKernels = quad_kernels<Unsigned>();

template <class Signed = int8_t, class Unsigned = uint8_t>
constexpr IntegerGemmKernels integer_kernels() {
  if constexpr (!kHasDotQuads) {
    return {gemm_kernels<PairMath>(), {}, nullptr};
  } else if constexpr (BasicMath::kSignedInputs) {
    return {quad_kernels<Signed>(), {}, &kUnsignedKernels<Unsigned>};
  } else {
    return {quad_kernels<Signed>(), {}, nullptr};
  }
}

}  // namespace

template <>
const IntegerGemmKernels& table<IntegerGemmKernels, kIsa>() {
  static constexpr IntegerGemmKernels kTable = integer_kernels();
  return kTable;
}

}  // namespace twite::cpu
