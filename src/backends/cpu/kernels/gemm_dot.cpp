#include "backends/cpu/kernels/gemm_integer.h"

namespace twite::cpu {
namespace {

struct DotMath : IntegerMath<kHasDotQuads ? Word::kQuad : Word::kPair> {
  static constexpr int kTemporaries = kHasDotQuads ? 0 : 1;

  TWITE_INLINE static I32 add(I32 sum, I32 x, I32 w) {
    if constexpr (kHasDotQuads) return dot_quads(sum, Vector<DotInput>(x), I8(w));
    return dot_pairs(sum, I16(x), I16(w));
  }
};

}  // namespace

template <>
const IntegerGemmKernels& table<IntegerGemmKernels, kIsa>() {
  static constexpr IntegerGemmKernels kTable{gemm_kernels<DotMath>(), {}};
  return kTable;
}

}  // namespace twite::cpu
