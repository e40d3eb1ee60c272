#include "library/catalogue/numbers.h"

#include <cmath>

#include "ops/builders.h"
#include "ops/checks.h"

namespace twite::catalogue {

Value in_reals(Call call, const std::function<Value(Values)>& build) {
  const Element& first = call[0].element();
  std::vector<Value> operands;
  for (const Value x : call.operands()) {
    require_number(x.element(), !first.is_quantized());
    require(first.is_quantized() || x.element() == first, "its operands are {} and {}", first,
            x.element());
    operands.push_back(widen(x));
  }
  const Element output = requantized(first, call.element("dtype"));
  return first.is_quantized() ? through_float(operands, output, build)
                              : cast(build(operands), output.dtype());
}

void require_fits(std::string_view name, double number, const Element& element) {
  const DType dtype = element.dtype();
  if (dtype != DType::kBool) require_number(element, true);
  if (is_float(dtype)) return;
  const double stored = element.is_quantized()
                            ? std::nearbyint(number / element.scale()) + element.zero_point()
                            : number;
  require(stored == std::trunc(stored) && stored >= static_cast<double>(lowest(dtype)) &&
              stored <= static_cast<double>(highest(dtype)),
          "{} {} does not fit {}", name, number, element);
  // Settings are doubles, so a larger integer may already have been rounded.
  require(std::abs(stored) < 0x1p53, "{} {} is not below 2^53 in size", name, number);
}

Value scalar(Call call, std::string_view name, const Element& element) {
  require_fits(name, call.precise(name), element);
  return scalar_like(call.graph().add_constant(Tensor::zeros({element, {}})), call.precise(name));
}

}  // namespace twite::catalogue
