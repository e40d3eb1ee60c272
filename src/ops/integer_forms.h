// Which operators compute on quantized numbers. The quantizer makes these forms, and the passes
// find them again in files that spell them with floats.
#pragma once

#include <optional>

#include "twite/graph.h"

namespace twite {

bool is_product(const Node& node);  // A convolution or a matrix product.

// The operands from which the node only picks elements, so that quantizing them first changes
// nothing. None if it computes.
Values picked_operands(const Node& node);

// The node's operator with a quantized result, if it has integer arithmetic of its own. That of a
// resize keeps its operand's element type, whatever `output` is.
std::optional<Op> integer_form(const Node& node, const Element& output);

// Whether no input can take a sum of this product of integers, bias included, out of the range of
// an int32, before or after it is scaled for a quantized output. `channel_axis` is that of the
// outputs in the weights.
bool sums_fit_int32(const Node& node, int channel_axis = 0);

}  // namespace twite
