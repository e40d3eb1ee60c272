#include "ops/checks.h"

#include "twite/error.h"

namespace twite {

bool is_quantized_per_tensor(const Element& element) {
  return element.is_quantized() && !element.per_axis() &&
         (size_of(element.dtype()) <= 2 || element.dtype() == DType::kI32);
}

void require_number(const Element& element, bool plain_integers) {
  if (is_float(element.dtype()) || is_quantized_per_tensor(element)) return;
  if (plain_integers && is_integer(element.dtype()) && !element.is_quantized()) return;
  unsupported("it cannot take {} elements", element);
}

Element requantized(const Element& input, const std::optional<Element>& output) {
  if (!output || *output == input) return input;
  if (!input.is_quantized() || !is_quantized_per_tensor(*output)) {
    unsupported("it cannot turn {} into {}", input, *output);
  }
  return *output;
}

void require_axis(int64_t axis, const Type& type) {
  require(axis >= 0 && axis < type.rank(), "{} has no axis {}", type, axis);
}

}  // namespace twite
