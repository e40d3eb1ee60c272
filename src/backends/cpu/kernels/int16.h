#pragma once

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/kernels/gemm.h"

// Sums of products from int16 activations and 8-bit weights to int16. Inputs have no zero point,
// and a task's byte_range holds the range of the int16 output.

namespace twite::cpu {

struct Int16GemmKernels : GemmKernels {};
struct Int16DepthwiseKernels : DepthwiseKernels {};

}  // namespace twite::cpu
