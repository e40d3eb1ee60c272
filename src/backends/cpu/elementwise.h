// What the steps of simple operators share.
#pragma once

#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/operators.h"
#include "ops/integer_forms.h"

namespace twite::cpu {

// Whether all of these hold int16 with one scale and no zero point.
inline bool are_int16(std::initializer_list<Value> values) {
  return std::all_of(values.begin(), values.end(), [](Value x) {
    return x.dtype() == DType::kI16 && x.element().is_quantized() && !x.element().per_axis() &&
           x.element().zero_point() == 0;
  });
}

inline ByteOperand byte_operand(const Element& element, float multiplier = 1) {
  const uint8_t flip = element.dtype() == DType::kI8 ? 128 : 0;
  return {flip, element.zero_point() + flip, multiplier};
}

// A step that runs one node from its first operand alone.
inline Step step_of(const Node& node, std::string kernel) {
  return {std::move(kernel), {&node}, {node.operand(0)}, node.results()};
}

}  // namespace twite::cpu
