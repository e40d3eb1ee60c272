#include "backends/cpu/kernels/gemm_float.h"

namespace twite::cpu {

template <>
const FloatGemmKernels& table<FloatGemmKernels, kIsa>() {
  static constexpr FloatGemmKernels kTable{gemm_kernels<FloatMath>()};
  return kTable;
}

}  // namespace twite::cpu
