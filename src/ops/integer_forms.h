// Which operators compute on quantized numbers. The quantizer makes these forms, and the passes
// find them again in files that spell them with floats.
#pragma once

#include <optional>

#include "twite/graph.h"

namespace twite {

// Whether a value holds bytes with one scale.
inline bool is_quantized_byte(Value value) {
  const Element& element = value.element();
  return element.is_quantized() && size_of(element.dtype()) == 1 && !element.per_axis();
}

bool is_product(const Node& node);  // A convolution or a matrix product.

int channel_axis(const Node& product);  // That of its outputs in its weights.

// The operands from which the node only picks elements, so that quantizing them first changes
// nothing. None if it computes.
Values picked_operands(const Node& node);

// The node's operator with a quantized result, if it has integer arithmetic of its own. That of a
// resize keeps its operand's element type, whatever `output` is.
std::optional<Op> integer_form(const Node& node, const Element& output);

// Whether no input can take a sum of this product of integers, bias included, out of the range of
// an int32, before or after it is scaled for a quantized output.
bool sums_fit_int32(const Node& node);

}  // namespace twite
