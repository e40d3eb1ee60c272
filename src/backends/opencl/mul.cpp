#include "backends/opencl/mul.h"

#include "backends/opencl/expressions.h"
#include "backends/opencl/map.h"
#include "ops/mul_arithmetic.h"

namespace twite::opencl {
namespace {

using enum DType;

std::string times(LaneCode& code, const std::string& x, float factor) {
  return factor == 1 ? x : code.assign(kF32, formatted("{} * {}", x, code.real(factor)));
}

// `value`, of a graph whose one input is in the variable `x`.
std::string evaluated(LaneCode& code, Value value, Value input, const std::string& x) {
  if (value == input) return x;
  if (value.constant()) return code.load(value, value.shape());
  std::vector<std::string> operands;
  for (const Value operand : value.producer()->operands()) {
    operands.push_back(evaluated(code, operand, input, x));
  }
  return express(*value.producer(), code, operands);
}

// The activation sees `x` as `dtype` would store it, and is computed in f32.
std::string activated(LaneCode& code, const NamedActivation& activation, DType dtype,
                      const std::string& x) {
  Graph graph;
  const Value input = graph.add_input({kF32, {}});
  return evaluated(code, activate(input, activation), input,
                   code.assign(kF32, activation ? narrowed(dtype, x) : x));
}

// x / 2^shift. Bytes come faster than a GPU can round them in general, so terms that are always
// zero are left out.
std::string rounded(LaneCode& code, DType type, const std::string& x, bool is_signed, int shift,
                    Rounding rounding) {
  const auto number = [&](int64_t value) {
    const std::string low = code.integer(static_cast<int32_t>(value));
    return type == kI32 ? low : formatted("upsample({}, (uint){})", code.integer(value >> 32), low);
  };
  const int64_t unit = int64_t{1} << shift;
  const bool truncates = rounding == Rounding::kZero;
  const std::string count = code.integer(shift);
  std::string bias = number(truncates ? 0 : unit / 2);
  if (rounding == Rounding::kNearestEven) {
    bias = formatted("{} - 1 + ({} >> {} & 1)", bias, x, count);
  } else if (is_signed) {
    bias = formatted("{} < 0 ? {} : {}", x, number(truncates ? unit - 1 : unit / 2), bias);
  }
  return formatted("({} + ({})) >> {}", x, bias, count);
}

// In 32, 64 or 128 bits: the fewest that hold every scaled product of the operands' types.
std::string integer_product(const Node& node, const ops::Mul& op, LaneCode& code,
                            const std::string& a, const std::string& b) {
  const IntegerScaling scaling(op, node.result().dtype());
  double largest = 1;
  bool is_signed = false;
  for (const Value x : node.operands()) {
    largest *= static_cast<double>(std::max(highest(x.dtype()), -lowest(x.dtype())));
    is_signed |= !is_unsigned(x.dtype());
  }
  const double unit = std::ldexp(1, scaling.shift), bound = largest * scaling.multiplier + unit;
  const DType type = bound < 0x1p31 ? kI32 : kI64;
  const bool is_wide = bound >= 0x1p63;

  const std::string_view holder = !is_signed ? "uint" : largest < 0x1p31 ? "int" : "long";
  const std::string product = formatted("({}){} * {}", holder, a, b);
  const std::string multiplier = "(uint)" + code.integer(static_cast<int32_t>(scaling.multiplier));
  const std::string scaled = code.assign(
      type, is_wide ? formatted("scaled_quarters({}, {}, {})", product, multiplier,
                                code.integer(scaling.shift))
                    : formatted("({})({}) * {}", stored_type(type), product, multiplier));

  // The multiplier is odd, so only a product of at least half the unit can make a tie.
  const bool may_tie = unit > 1 && largest >= unit / 2;
  const Rounding rounding =
      op.rounding == Rounding::kNearestEven && !may_tie ? Rounding::kNearestUp : op.rounding;
  const bool may_truncate = scaling.wraps || bound / unit < 0x1p31;
  const std::string whole =
      formatted("convert_int{}({})", may_truncate ? "" : "_sat",
                rounded(code, type, scaled, is_signed, is_wide ? 2 : scaling.shift, rounding));

  const std::string capped =
      formatted("min({}, {})", whole, code.integer(scaling.wraps ? INT32_MAX : scaling.max));
  if (!is_signed) return capped;
  return formatted("max({}, {})", capped, code.integer(scaling.wraps ? INT32_MIN : scaling.min));
}

// Floats near 1.5 * 2^23 count in ones, and adding to their bits is quicker than a conversion.
std::string dequantized(LaneCode& code, const Element& element, const std::string& x) {
  const std::string zero = code.real(0x1.8p23F + static_cast<float>(element.zero_point()));
  return code.assign(kF32, formatted("(as_float(as_int(0x1.8p23f) + {}) - {}) * {}", x, zero,
                                     code.real(element.scale())));
}

std::string quantized_product(const Node& node, const ops::Mul& op, LaneCode& code,
                              const std::string& a, const std::string& b) {
  const Element &left = node.operand(0).element(), &right = node.operand(1).element();
  const QuantizedProduct product(op, left, right, node.result().element());
  const std::string x = dequantized(code, left, a), y = dequantized(code, right, b);

  // A power of two gives the divisor an ordinary size; one of zero becomes a factor of infinity.
  // With the dividend clamped, no step of the division then leaves the range of f32.
  const float size = std::abs(product.result_scale);
  const float power = size < 0x1p-60F ? 0x1p90F : size > 0x1p60F ? 0x1p-90F : 1;
  const float divisor = size == 0 ? 1 : size * power;
  const std::string dividend =
      times(code, times(code, formatted("{} * {}", x, y), product.scale),
            std::copysign(size == 0 ? INFINITY : power, product.result_scale));
  const std::string low = code.real(static_cast<float>(product.min - product.zero_point) * divisor);
  const std::string high =
      code.real(static_cast<float>(product.max - product.zero_point) * divisor);
  const std::string by = code.real(divisor), inverse = code.real(1 / divisor);
  return formatted("rounded_quotient(fmin(fmax({}, {}), {}), {}, {}) + {}", dividend, low, high, by,
                   inverse, code.integer(product.zero_point));
}

void configure_complex(StepBuilder& step) {
  const Node& node = step.node();
  const Shape shape = ops::ComplexMul::numbers(node.result().type());
  const DType part = node.result().dtype() == kF16 ? kF16 : kF32, pair = part == kF16 ? kU32 : kU64;
  launch_map(step, shape.product(), size_of(pair), [&](LaneCode& code) {
    code.include("mul");
    const auto parts = [&](Value x) {
      const Dims strides = broadcast_strides(ops::ComplexMul::numbers(x.type()), shape);
      const std::string packed = code.load(step.input(x).as(pair), shape, {0, strides});
      std::string re = code.assign(kF32, formatted("(UNPACK_{}({})).x", part, packed));
      return std::pair(re, code.assign(kF32, formatted("(UNPACK_{}({})).y", part, packed)));
    };
    const auto [a, b] = parts(node.operand(0));
    const auto [c, d] = parts(node.operand(1));
    const NamedActivation& activation = node.as<ops::ComplexMul>()->activation;
    const std::string re =
        activated(code, activation, part, formatted("{} * {} - {} * {}", a, c, b, d));
    const std::string im =
        activated(code, activation, part, formatted("{} * {} + {} * {}", a, d, b, c));
    code.finish(formatted("PACK_{}({}, {})", part, re, im), step.output().as(pair));
  });
}

}  // namespace

std::string multiplied(const Node& node, LaneCode& code, const std::string& a,
                       const std::string& b) {
  const ops::Mul& op = *node.as<ops::Mul>();
  const Element& result = node.result().element();
  code.include("mul");
  if (result.is_quantized()) return quantized_product(node, op, code, a, b);
  if (!is_float(result.dtype())) return integer_product(node, op, code, a, b);
  const std::string product = formatted("{} * {}", a, b), scale = code.real(op.scale);
  return activated(
      code, op.activation, result.dtype(),
      formatted(result == kF16 ? "product_to_odd({}, {})" : "{} * {}", product, scale));
}

const Operator kComplexMul = {is<ops::ComplexMul>, refuse_nothing, configure_complex};

}  // namespace twite::opencl
