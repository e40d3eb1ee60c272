#include "twite/ops/activation.h"

#include <cmath>
#include <numeric>

#include "ops/checks.h"
#include "ops/quantized.h"
#include "twite/ops/binary.h"
#include "twite/ops/convert.h"
#include "twite/ops/unary.h"

namespace twite {
namespace {

using enum NamedActivation::Function;
using Unary = ops::Unary::Function;

double unary(Unary function, double x, float alpha = 0, float beta = 0) {
  return ops::Unary{function, alpha, beta}(x);
}

// The one definition, both for numbers and for the values of a graph.
template <class T>
T apply(const NamedActivation& activation, T x) {
  const float a = activation.a(), b = activation.b();
  const auto times = [](T value, float factor) { return factor == 1 ? value : value * factor; };
  switch (activation.function) {
      // clang-format off
    case kIdentity: return x;
    case kLinear: return x * a + b;
    case kRelu: return unary(Unary::kClamp, x, 0, INFINITY);
    case kBoundedRelu: return unary(Unary::kClamp, x, 0, a);
    case kLuBoundedRelu: return unary(Unary::kClamp, x, b, a);
    case kLeakyRelu: return unary(Unary::kLeakyRelu, x, a);
    case kAbs: return unary(Unary::kAbs, x);
    case kSquare: return x * x;
    case kLogistic: return unary(Unary::kSigmoid, x);
    case kTanh: return times(unary(Unary::kTanh, times(x, b)), a);
    case kSoftRelu: return unary(Unary::kSoftplus, x);
    case kElu: return unary(Unary::kElu, x, a);
    case kHardSwish: return unary(Unary::kHardSwish, x);
    case kSwish: return a == 1 ? unary(Unary::kSwish, x) : x * unary(Unary::kSigmoid, x * a);
    case kGelu: return unary(Unary::kGelu, x);
    case kSqrt: return unary(Unary::kSqrt, x);
      // clang-format on
  }
  return x;
}

}  // namespace

std::string_view to_string(NamedActivation::Function function) {
  return NamedActivation::kNames.at(static_cast<size_t>(function));
}

float NamedActivation::a() const {
  return alpha.value_or(function == kBoundedRelu ? 6 : function == kLeakyRelu ? 0.01F : 1);
}

float NamedActivation::b() const { return beta.value_or(function == kTanh ? 1 : 0); }

void NamedActivation::check() const {
  const bool is_bounded = function == kBoundedRelu || function == kLuBoundedRelu;
  const bool takes_beta = function == kLinear || function == kLuBoundedRelu || function == kTanh;
  const bool takes_alpha =
      takes_beta || is_bounded || function == kLeakyRelu || function == kElu || function == kSwish;
  require(takes_alpha || !alpha, "{} takes no alpha", function);
  require(takes_beta || !beta, "{} takes no beta", function);
  require(function != kLuBoundedRelu || (alpha && beta),
          "{} needs alpha, its upper bound, and beta, its lower", function);
  if (is_bounded) {
    require(b() <= a(), "{} has an upper bound, alpha, of {} and a lower of {}", function, a(),
            b());
  } else {
    require(std::isfinite(a()) && std::isfinite(b()), "{} needs finite numbers", function);
  }
}

double NamedActivation::operator()(double x) const { return apply(*this, x); }

void NamedActivation::describe(Attributes& attributes) const {
  attributes("activation", function, kIdentity)("alpha", alpha)("beta", beta);
}

Value activate(Value x, const NamedActivation& activation, const std::optional<Element>& output) {
  activation.check();
  const Element from = x.element();
  require_number(from);
  const Element to = requantized(from, output);
  const DType dtype = from.dtype();
  if (is_float(dtype)) {
    if (!activation || size_of(dtype) > 2) return apply(activation, x);
    return cast(apply(activation, cast(x, DType::kF32)), dtype);  // Rounds only once.
  }
  if (size_of(dtype) > 2) unsupported("an activation cannot take {}", from);
  const int64_t size = highest(dtype) - lowest(dtype) + 1;
  const Quantizer quantizer(to);
  std::vector<double> table(static_cast<size_t>(size));
  std::iota(table.begin(), table.end(), static_cast<double>(lowest(dtype) - from.zero_point()));
  for (double& entry : table) entry = quantizer(activation(entry * from.scale()) / to.scale());
  return emit(ops::Lookup{}, {x, x.graph().add_constant(Tensor::from_reals({to, {size}}, table))});
}

}  // namespace twite
