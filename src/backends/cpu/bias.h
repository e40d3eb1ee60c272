#pragma once

#include "twite/graph.h"

namespace twite::cpu {

// The bias, if any, in the four bytes that the kernels add: an integer one must pass
// sums_fit_int32.
Tensor load_bias(const Constant* bias);

}  // namespace twite::cpu
