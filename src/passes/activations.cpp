// Activation functions that exporters write out as arithmetic.
#include <numbers>

#include "passes/rules.h"

namespace twite::passes {

using namespace ops;

Rules activation_rules() {
  using enum Unary::Function;
  using enum Compare::Relation;

  const Pattern x = Pattern().where(is_f32);
  const auto becomes = [x](Unary::Function function, float alpha = 0, float beta = 0) {
    return [=](Match& m) { return unary(function, m[x], alpha, beta); };
  };

  const auto adds_then_relu6 = [](const Binary& op) {
    return op.function == Binary::Function::kAdd && op.clamp == Clamp::relu6();
  };
  const auto is_hard_sigmoid = [](const Unary& op) {
    return op.function == kHardSigmoid && is_written_as(op.alpha, 1.0 / 6) && op.beta == 0.5F;
  };
  const Pattern ramp = clamp(x + 3, Clamp::relu6()) | op_if<Binary>(adds_then_relu6, x, Pattern(3));
  const Pattern hard_sigmoid = scaled(ramp, 1.0 / 6) | clamp(scaled(x, 1.0 / 6) + 0.5, {0, 1});
  const Pattern hard_swish =
      x * op_if<Unary>(is_hard_sigmoid, x) | scaled(x * ramp, 1.0 / 6) | scaled(x, 1.0 / 6) * ramp;

  constexpr double kCubic = 0.044715;
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Pattern square = product(kCubic, x, x);
  const Pattern cube = kCubic * (pow(x, 3) | x * x * x) | square * x;
  const Pattern polynomial = kSlope * (x + cube) | product(kSlope, x, 1 + square);
  const auto gelu = [x](const Pattern& s) { return product(x, 0.5, s + 1) | x * (s * 0.5 + 0.5); };

  const Pattern slope = Pattern::constant();
  const Pattern scalar = slope.where([](Value v) { return scalar_of(v).has_value(); });
  const Pattern fraction =
      scalar.where([](Value v) { return scalar_of(v) > 0 && scalar_of(v) <= 1; });
  const Pattern positive = compare(kGreater, x, 0) | compare(kGreaterEqual, x, 0);
  const Pattern negative = compare(kLess, x, 0) | compare(kLessEqual, x, 0);
  const Pattern two_slopes =
      op<Select>(positive, x, x * slope) | op<Select>(negative, x * slope, x) |
      (relu(x) + slope * clamp(x, {.max = 0})) | (relu(x) - slope * relu(-x)) |
      (relu(x) + product(slope, x - unary(kAbs, x), 0.5));
  constexpr auto kPrelu = Binary::Function::kPrelu;

  return {
      rule("fuse-swish", x * sigmoid(x), becomes(kSwish)),
      rule("fuse-hard-sigmoid", hard_sigmoid, becomes(kHardSigmoid, 1.0F / 6, 0.5F)),
      rule("fuse-hard-swish", hard_swish, becomes(kHardSwish)),
      rule("fuse-gelu", gelu(erf(scaled(x, 1 / std::numbers::sqrt2))), becomes(kGelu)),
      rule("fuse-gelu-tanh", gelu(tanh(polynomial)), becomes(kGeluTanh)),
      rule("fuse-prelu", two_slopes, [=](Match& m) { return binary(kPrelu, m[x], m[slope]); }),
      rule("fuse-prelu", relu(x) + slope * relu(-x),
           [=](Match& m) { return binary(kPrelu, m[x], -m[slope]); }),
      rule("fuse-leaky-relu", binary(kPrelu, x, scalar) | maximum(x, x * fraction),
           [=](Match& m) {
             return unary(kLeakyRelu, m[x], static_cast<float>(*scalar_of(m[slope])));
           }),
  };
}

}  // namespace twite::passes
