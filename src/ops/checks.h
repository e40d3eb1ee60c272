// Checks that shape rules share.
#pragma once

#include <optional>

#include "twite/error.h"
#include "twite/type.h"

namespace twite {

// Whether arithmetic can take it as quantized: per tensor, in at most 32 bits.
bool is_quantized_per_tensor(const Element& element);

// Throws unless this is a float or a per-tensor quantization or, if allowed, a plain integer.
void require_number(const Element& element, bool plain_integers = false);

// The result's element for an operator whose `output` attribute requantizes.
Element requantized(const Element& input, const std::optional<Element>& output);

void require_axis(int64_t axis, const Type& type);  // Attributes never count from the end.

// An index from data, which may count from the end, as one in [0, size).
inline int64_t checked_index(int64_t index, int64_t size) {
  require(index >= -size && index < size, "index {} is out of range for an axis of {}", index,
          size);
  return index < 0 ? index + size : index;
}

}  // namespace twite
