// Arithmetic, logic, activations and casts.
#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

constexpr float kInfinity = Clamp::kInfinity;

Lowering apply(Fn function, float alpha = 0, float beta = 0) {
  return [=](In in) { return unary(function, in[0], alpha, beta); };
}

// Combines any number of operands, from the left.
Value fold(Fn2 function, In in) {
  Value result = in[0];
  for (size_t i = 1; i < in.values.size(); ++i) {
    result = binary(function, result, in[i]);
  }
  return result;
}

Lowering combine(Fn2 function) {
  return [=](In in) { return binary(function, in[0], in[1]); };
}

// An activation of several steps.
Lowering formula(Value (*f)(Value x, float a, float b), float a = 0, float b = 0) {
  return [=](In in) { return cast(f(widen(in[0]), a, b), in[0].dtype()); };
}

Value positive(Value x) { return compare(Relation::kGreater, x, 0); }

// Unlike exp(x) - 1, this loses no digits near zero.
Value expm1(Value x, float = 0, float = 0) { return tanh(x * 0.5) * (exp(x) + 1); }

// Scales log(1 + x) by the error of rounding 1 + x.
Value log1p(Value x, float, float) {
  const Value sum = x + 1;
  const Value is_exact = binary(Fn2::kOr, compare(Relation::kEqual, sum, 1),
                                compare(Relation::kEqual, sum, kInfinity));
  return select(is_exact, x, unary(Fn::kLog, sum) * (x / (sum - 1)));
}

Value celu(Value x, float alpha, float) { return select(positive(x), x, expm1(x / alpha) * alpha); }
Value mish(Value x, float, float) { return x * tanh(unary(Fn::kSoftplus, x)); }
Value selu(Value x, float alpha, float gamma) { return unary(Fn::kElu, x, alpha) * gamma; }

Value swish(Value x, float alpha, float = 0) {
  return alpha == 1 ? unary(Fn::kSwish, x) : x * sigmoid(x * alpha);
}

Value thresholded_relu(Value x, float alpha, float) {
  return select(compare(Relation::kGreater, x, alpha), x, scalar_like(x, 0));
}

Value shrink(Value x, float bias, float lambda) {
  if (!is_float(x.dtype())) x = cast(x, DType::kF64);
  return select(compare(Relation::kLess, x, -lambda), x + bias,
                select(compare(Relation::kGreater, x, lambda), x - bias, scalar_like(x, 0)));
}

Value gated(Value gate, Value x) { return cast(gate * widen(x), x.dtype()); }

Fn read_gelu(Call& call) {
  return call.choice<bool>("approximate", {"none", "tanh"}) ? Fn::kGeluTanh : Fn::kGelu;
}

Lowering clip(Call& call) {
  if (call.opset() < 11) {
    return [limits = Clamp{call.real("min", -kInfinity), call.real("max", kInfinity)}](In in) {
      return clamp(in[0], limits);
    };
  }
  return [](In in) {
    // A Clamp fuses into its producer, but holds only constant f32 limits.
    const auto fits = [](Value limit) { return !limit || limit.constant(); };
    const auto value = [](Value limit, float absent) {
      return limit ? static_cast<float>(known_real(limit)) : absent;
    };
    Value x = in[0];
    if (is_float(x.dtype()) && x.dtype() != DType::kF64 && fits(in[1]) && fits(in[2])) {
      const float max = value(in[2], kInfinity);
      return clamp(x, {std::min(value(in[1], -kInfinity), max), max});
    }
    if (in[1]) x = maximum(x, reshape(in[1], {}));
    return in[2] ? minimum(x, reshape(in[2], {})) : x;
  };
}

// The exponent has a type of its own.
Value power(In in) {
  const DType dtype = in[0].dtype();
  const DType common = is_integer(dtype) && is_float(in[1].dtype()) ? DType::kF64
                       : dtype == in[1].dtype()                     ? dtype
                                                                    : widen(in[0]).dtype();
  return cast(binary(Fn2::kPow, cast(in[0], common), cast(in[1], common)), dtype);
}

Lowering is_inf(Call& call) {
  return [below = call.flag("detect_negative", true),
          above = call.flag("detect_positive", true)](In in) {
    const auto is = [&](bool wanted, float infinity) {
      // Nothing is greater than infinity.
      return wanted ? compare(Relation::kEqual, in[0], infinity)
                    : compare(Relation::kGreater, in[0], kInfinity);
    };
    return binary(Fn2::kOr, is(below, -kInfinity), is(above, kInfinity));
  };
}

Lowering cast_to(Call& call) {
  call.ignore({"saturate", "round_mode"});  // They concern 8-bit floats.
  return [to = call.dtype("to")](In in) {
    return cast(in[0], to == DType::kUnknown ? in[1].dtype() : to);
  };
}

constexpr std::pair<std::string_view, Fn> kUnary[] = {{"Abs", Fn::kAbs},
                                                      {"Acos", Fn::kAcos},
                                                      {"Acosh", Fn::kAcosh},
                                                      {"Asin", Fn::kAsin},
                                                      {"Asinh", Fn::kAsinh},
                                                      {"Atan", Fn::kAtan},
                                                      {"Atanh", Fn::kAtanh},
                                                      {"BitwiseNot", Fn::kNot},
                                                      {"Ceil", Fn::kCeil},
                                                      {"Cos", Fn::kCos},
                                                      {"Cosh", Fn::kCosh},
                                                      {"Erf", Fn::kErf},
                                                      {"Exp", Fn::kExp},
                                                      {"Floor", Fn::kFloor},
                                                      {"HardSwish", Fn::kHardSwish},
                                                      {"Log", Fn::kLog},
                                                      {"Neg", Fn::kNeg},
                                                      {"Not", Fn::kNot},
                                                      {"Reciprocal", Fn::kReciprocal},
                                                      {"Round", Fn::kRound},
                                                      {"Sigmoid", Fn::kSigmoid},
                                                      {"Sign", Fn::kSign},
                                                      {"Sin", Fn::kSin},
                                                      {"Sinh", Fn::kSinh},
                                                      {"Softplus", Fn::kSoftplus},
                                                      {"Sqrt", Fn::kSqrt},
                                                      {"Tan", Fn::kTan},
                                                      {"Tanh", Fn::kTanh}};

constexpr std::pair<std::string_view, Fn2> kBinary[] = {
    {"Add", Fn2::kAdd},      {"And", Fn2::kAnd},        {"BitwiseAnd", Fn2::kAnd},
    {"BitwiseOr", Fn2::kOr}, {"BitwiseXor", Fn2::kXor}, {"Div", Fn2::kDiv},
    {"Mul", Fn2::kMul},      {"Or", Fn2::kOr},          {"PRelu", Fn2::kPrelu},
    {"Sub", Fn2::kSub},      {"Xor", Fn2::kXor}};

constexpr std::pair<std::string_view, Relation> kComparisons[] = {
    {"Equal", Relation::kEqual},
    {"Greater", Relation::kGreater},
    {"GreaterOrEqual", Relation::kGreaterEqual},
    {"Less", Relation::kLess},
    {"LessOrEqual", Relation::kLessEqual}};

void add_activations(Operators& table) {
  table.add("Celu", 1, [](Call& c) { return formula(celu, c.real("alpha", 1)); });
  table.add("Clip", 3, clip);
  table.add("Elu", 1, [](Call& c) { return apply(Fn::kElu, c.real("alpha", 1)); });
  table.add("GeGLU", 2, [](Call& c) -> Lowering {
    return [gelu = read_gelu(c)](In in) { return gated(unary(gelu, widen(in[0])), in[1]); };
  });
  table.add("Gelu", 1, [](Call& c) { return apply(read_gelu(c)); });
  table.add("HardSigmoid", 1, [](Call& c) {
    return apply(Fn::kHardSigmoid, c.real("alpha", 0.2F), c.real("beta", 0.5F));
  });
  table.add("LeakyRelu", 1, [](Call& c) { return apply(Fn::kLeakyRelu, c.real("alpha", 0.01F)); });
  table.add("Mish", 1, [](Call&) { return formula(mish); });
  table.add("Relu", 1, [](In in) { return relu(in[0]); });
  table.add("Selu", 1, [](Call& c) {
    return formula(selu, c.real("alpha", 1.67326319F), c.real("gamma", 1.05070102F));
  });
  table.add("Shrink", 1,
            [](Call& c) { return formula(shrink, c.real("bias", 0), c.real("lambd", 0.5F)); });
  table.add("Softsign", 1,
            [](Call&) { return formula([](Value x, float, float) { return softsign(x); }); });
  table.add("SwiGLU", 2, [](Call& c) -> Lowering {
    return [alpha = c.real("alpha", 1)](In in) { return gated(swish(widen(in[0]), alpha), in[1]); };
  });
  table.add("Swish", 1, [](Call& c) { return formula(swish, c.real("alpha", 1)); });
  table.add("ThresholdedRelu", 1,
            [](Call& c) { return formula(thresholded_relu, c.real("alpha", 1)); });
}

}  // namespace

void add_elementwise(Operators& table) {
  for (const auto& [name, function] : kUnary) {
    table.add(name, 1, [f = function](Call&) { return apply(f); });
  }
  for (const auto& [name, function] : kBinary) {
    table.add(name, 2, [f = function](Call&) { return combine(f); });
  }
  for (const auto& [name, relation] : kComparisons) {
    table.add(name, 2, [r = relation](Call&) -> Lowering {
      return [r](In in) { return compare(r, in[0], in[1]); };
    });
  }
  add_activations(table);
  table.add("BitCast", 1, [](Call& c) -> Lowering {
    return [to = c.dtype("to")](In in) { return bitcast(in[0], to); };
  });
  table.add("BitShift", 2, [](Call& c) {
    return combine(c.choice<bool>("direction", {"LEFT", "RIGHT"}) ? Fn2::kShiftRight
                                                                  : Fn2::kShiftLeft);
  });
  table.add("Cast", 1, cast_to);
  table.add("CastLike", 2, cast_to);
  table.add("Expm1", 1, [](Call&) { return formula(expm1); });
  table.add("IsInf", 1, is_inf);
  table.add("IsNaN", 1, [](In in) { return compare(Relation::kNotEqual, in[0], in[0]); });
  table.add("Log1p", 1, [](Call&) { return formula(log1p); });
  table.add("Max", Arity::kAny, [](In in) { return fold(Fn2::kMax, in); });
  table.add("Mean", Arity::kAny,
            [](In in) { return fold(Fn2::kAdd, in) / static_cast<double>(in.values.size()); });
  table.add("Min", Arity::kAny, [](In in) { return fold(Fn2::kMin, in); });
  table.add("Mod", 2, [](Call& c) { return combine(c.flag("fmod") ? Fn2::kMod : Fn2::kFloorMod); });
  table.add("Pow", 2, power);
  table.add("Sum", Arity::kAny, [](In in) { return fold(Fn2::kAdd, in); });
  table.add("Where", 3, [](In in) { return select(in[0], in[1], in[2]); });
}

}  // namespace twite::onnx
