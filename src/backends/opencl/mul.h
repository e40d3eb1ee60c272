// Mul as an element-wise expression, and the kernel of ComplexMul.
#pragma once

#include "backends/opencl/lanes.h"

namespace twite::opencl {

// For a Mul whose operands are in the variables `a` and `b`. The result has yet to be narrowed.
std::string multiplied(const Node& node, LaneCode& code, const std::string& a,
                       const std::string& b);

}  // namespace twite::opencl
