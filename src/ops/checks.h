// Checks that shape rules share.
#pragma once

#include <optional>

#include "twite/type.h"

namespace twite {

// Whether arithmetic can take it as quantized: per tensor, in at most 32 bits.
bool is_quantized_per_tensor(const Element& element);

// Throws unless this is a float or a per-tensor quantization or, if allowed, a plain integer.
void require_number(const Element& element, bool plain_integers = false);

// The result's element for an operator whose `output` attribute requantizes.
Element requantized(const Element& input, const std::optional<Element>& output);

void require_axis(int64_t axis, const Type& type);  // Attributes never count from the end.

}  // namespace twite
