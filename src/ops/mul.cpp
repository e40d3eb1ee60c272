#include "twite/ops/mul.h"

#include "ops/mul_arithmetic.h"
#include "ops/rows.h"

namespace twite {

IntegerScaling::IntegerScaling(const ops::Mul& op, DType result)
    : rounding(op.rounding),
      wraps(op.overflow == Overflow::kWrap),
      min(static_cast<int32_t>(lowest(result))),
      max(static_cast<int32_t>(highest(result))) {
  double scaled = op.scale;
  for (; scaled != std::floor(scaled); scaled *= 2) ++shift;
  multiplier = static_cast<uint32_t>(wraps ? std::fmod(scaled, 0x1p32) : std::min(scaled, 0x1p31));
  if (shift > 87) multiplier = shift = 0;  // Nothing reaches a quarter.
}

QuantizedProduct::QuantizedProduct(const ops::Mul& op, const Element& a, const Element& b,
                                   const Element& result)
    : a_scale(a.scale()),
      b_scale(b.scale()),
      scale(op.scale),
      result_scale(result.scale()),
      a_zero_point(a.zero_point()),
      b_zero_point(b.zero_point()),
      zero_point(result.zero_point()),
      min(static_cast<int32_t>(lowest(result.dtype()))),
      max(static_cast<int32_t>(highest(result.dtype()))) {}

namespace ops {
namespace {

using enum DType;

bool multiplies(const Element& a, const Element& b, const Element& result) {
  if (a.is_quantized()) {
    const auto fits = [dtype = a.dtype()](const Element& element) {
      return element.dtype() == dtype && element.is_quantized() && !element.per_axis() &&
             (dtype == kU8 || dtype == kI8 || (dtype == kI16 && element.zero_point() == 0));
    };
    return fits(a) && fits(b) && (fits(result) || (a.dtype() == kI16 && result == kI32));
  }
  if (result == kI16) return (a == kU8 || a == kI16) && (b == kU8 || b == kI16);
  return a == b && a == result && (a == kU8 || a == kI32 || a == kF16 || a == kF32);
}

void activate_in_place(const NamedActivation& activation, const View& values) {
  const ConstView rounded = values;
  if (activation) map_elements<double, 1>({&rounded, 1}, values, activation);
}

// Complex numbers as a tensor of their parts.
Type parts(const Type& type) {
  if (type.dtype() != kC64) return type;
  return {kF32, {type.elements(), 2}};
}

}  // namespace

void Mul::describe(Attributes& attributes) const {
  attributes("scale", scale, 1)("output", output)
      .choice("overflow", overflow, {"saturate", "wrap"})
      .choice("rounding", rounding, {"zero", "nearest_up", "nearest_even"});
  activation.describe(attributes);
}

Type Mul::infer(Types in) const {
  require(scale >= 0 && std::isfinite(scale), "its scale must be finite and not negative, not {}",
          scale);
  const Element &a = in[0].element, &b = in[1].element;
  const Element result = output.value_or(b == kI16 ? b : a);
  if (!multiplies(a, b, result)) unsupported("it cannot multiply {} by {} into {}", a, b, result);
  activation.check();
  require(!activation || is_float(result.dtype()), "an activation needs a float result, not {}",
          result);
  return {result, broadcast_shapes(in[0].shape, in[1].shape)};
}

void Mul::reference(Inputs in, Outputs out) const {
  const Element& result = out[0].type.element;
  if (result.is_quantized()) {
    const QuantizedProduct product(*this, in[0].type.element, in[1].type.element, result);
    map_elements<int64_t, 2>(in, out[0], [&](int64_t a, int64_t b) {
      return product(static_cast<int32_t>(a), static_cast<int32_t>(b));
    });
  } else if (is_float(result.dtype())) {
    map_elements<double, 2>(in, out[0], [&](double a, double b) {
      return static_cast<float>(a * b) * static_cast<double>(scale);
    });
    activate_in_place(activation, out[0]);
  } else {
    const IntegerScaling scaling(*this, result.dtype());
    map_elements<int64_t, 2>(in, out[0], [&](int64_t a, int64_t b) { return scaling(a * b); });
  }
}

Shape ComplexMul::numbers(const Type& type) {
  return type.dtype() == kC64 ? type.shape : type.shape.slice(0, type.rank() - 1);
}

void ComplexMul::describe(Attributes& attributes) const { activation.describe(attributes); }

Type ComplexMul::infer(Types in) const {
  const Element& element = in[0].element;
  require(element == in[1].element, "its operands are {} and {}", element, in[1].element);
  if (element != kC64 && element != kF32 && element != kF16) {
    unsupported("it takes complex64, float32 or float16, not {}", element);
  }
  for (const Type& type : in) {
    require(element == kC64 || (type.rank() > 0 && type.shape[type.rank() - 1] == 2),
            "{} has no last axis of a real and an imaginary part", type);
  }
  activation.check();
  return {element, broadcast_shapes(in[0].shape, in[1].shape)};
}

void ComplexMul::reference(Inputs in, Outputs out) const {
  const Shape shape = numbers(out[0].type);
  const auto strides = [&](size_t k) { return broadcast_strides(numbers(in[k].type), shape); };
  const std::array operands = {ConstView{parts(in[0].type), in[0].data},
                               ConstView{parts(in[1].type), in[1].data}};
  const View result{parts(out[0].type), out[0].data};
  std::array<std::array<double, Rows::kChunk>, 2> re, im;
  for (Rows rows(shape, {strides(0), strides(1)}); rows; ++rows) {
    const size_t length = rows.length();
    for (size_t k = 0; k < 2; ++k) {
      const Run run = rows.run(k);
      load(operands[k], {2 * run.offset, 2 * run.step}, std::span(re[k].data(), length));
      load(operands[k], {2 * run.offset + 1, 2 * run.step}, std::span(im[k].data(), length));
    }
    std::array<double, 2 * Rows::kChunk> products;
    for (size_t i = 0; i < length; ++i) {
      products[2 * i] = re[0][i] * re[1][i] - im[0][i] * im[1][i];
      products[2 * i + 1] = re[0][i] * im[1][i] + im[0][i] * re[1][i];
    }
    store(std::span(products.data(), 2 * length), result, {2 * rows.position()});
  }
  activate_in_place(activation, result);
}

}  // namespace ops
}  // namespace twite
