#pragma once

#include "twite/graph.h"

namespace twite::cpu {

// Whether no input can take a sum of this convolution or matrix product of integers, bias included,
// out of the range of the kernels' int32, before or after it is scaled for a quantized output.
// `channel_axis` is that of the outputs in the weights.
bool sums_fit_int32(const Node& node, int channel_axis = 0);

// The bias, if any, in the four bytes that the kernels add: an integer one is known to fit.
Tensor load_bias(const Constant* bias);

}  // namespace twite::cpu
