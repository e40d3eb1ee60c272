// Element-wise nodes as OpenCL C.
#pragma once

#include "backends/opencl/lanes.h"
#include "backends/opencl/operators.h"
#include "twite/ops/binary.h"

namespace twite::opencl {

// What storing `x` would leave of it.
std::string narrowed(DType dtype, std::string_view x);

// For plain numbers in variables. An integer result has yet to be narrowed.
std::string arithmetic(ops::Binary::Function function, DType dtype, std::string_view a,
                       std::string_view b);

bool is_elementwise(const Node& node);
Refusal refuse_expression(const Node& node);  // For an element-wise node.

// The variable that holds the node's result. `given`, if it is not null, is already in the variable
// `name`; other operands are loaded.
std::string express(const Node& node, LaneCode& code, Value given = {}, std::string_view name = {});
std::string express(const Node& node, LaneCode& code, const std::vector<std::string>& operands);

}  // namespace twite::opencl
