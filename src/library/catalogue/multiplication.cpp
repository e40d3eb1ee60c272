// Exact and complex multiplication, and the activations that they share.
#include "library/catalogue/entry.h"
#include "twite/ops/mul.h"

namespace twite::catalogue {
namespace {

Parameter function(std::string_view name, std::optional<Setting> usual) {
  return {name,
          Parameter::Kind::kChoice,
          std::move(usual),
          {NamedActivation::kNames.begin(), NamedActivation::kNames.end()}};
}

NamedActivation activation(Call call, std::string_view name) {
  NamedActivation chosen;
  if (call.has(name)) chosen.function = call.choice<NamedActivation::Function>(name);
  if (call.has("alpha")) chosen.alpha = call.real("alpha");
  if (call.has("beta")) chosen.beta = call.real("beta");
  return chosen;
}

}  // namespace

void add_multiplication(Catalogue& catalogue) {
  const Parameter fused = function("activation", kOpen);
  const Parameter alpha = real("alpha", kOpen), beta = real("beta", kOpen);
  catalogue.add(
      "mul", "activation(a * b * scale). Integers are exactly rounded, then saturated or wrapped.",
      "a b",
      {real("scale", 1.0), element("dtype", kOpen), choice("overflow", {"saturate", "wrap"}),
       choice("rounding", {"zero", "nearest_up", "nearest_even"}), fused, alpha, beta},
      [](Call call) {
        const ops::Mul op{call.real("scale"), call.element("dtype"),
                          call.choice<Overflow>("overflow"), call.choice<Rounding>("rounding"),
                          activation(call, "activation")};
        return emit(op, {call[0], call[1]});
      });
  catalogue.add("complex_mul",
                "a * b for complex64, or for floats with a last axis of (real, imaginary).", "a b",
                {fused, alpha, beta}, [](Call call) {
                  return emit(ops::ComplexMul{activation(call, "activation")}, {call[0], call[1]});
                });
  catalogue.add("activation", "One of sixteen functions of each float or quantized element.", "x",
                {function("function", std::nullopt), alpha, beta, element("dtype", kOpen)},
                [](Call call) {
                  return activate(call[0], activation(call, "function"), call.element("dtype"));
                });
}

}  // namespace twite::catalogue
