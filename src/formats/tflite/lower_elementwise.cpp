// Arithmetic, activations, comparisons and conversions.
#include <array>
#include <cmath>

#include "formats/tflite/builders.h"
#include "ops/arithmetic.h"

namespace twite::tflite {
namespace {

using enum ops::Binary::Function;
using enum ops::Compare::Relation;
using enum ops::Unary::Function;

Value apply(const Operation& op, ops::Unary::Function function, float alpha = 0, float beta = 0) {
  return emit(ops::Unary{function, alpha, beta, op.requantized()}, {op[0]});
}

Value apply(const Operation& op, ops::Binary::Function function, Clamp activation = {}) {
  return emit(ops::Binary{function, activation, op.requantized()}, {op[0], op[1]});
}

Value apply(const Operation& op, ops::Compare::Relation relation) {
  return compare(relation, op[0], op[1]);
}

template <auto kFunction>
Value plain(const Operation& op) {
  return apply(op, kFunction);
}

template <ops::Binary::Function kFunction, class Options>
Value activated(const Operation& op) {
  return apply(op, kFunction, op.activation<Options>());
}

// ONE gives each channel's slope its own scale.
Value prelu(const Operation& op) {
  const Value slopes = op.with_magnitudes(1);
  if (slopes == op[1] && !slopes.element().per_axis()) return apply(op, kPrelu);
  return op.in_float([&](Values in) { return binary(kPrelu, in[0], dequantize(slopes)); });
}

Value leaky_relu(const Operation& op) {
  return apply(op, kLeakyRelu, op.options<schema::LeakyReluOptions>().alpha());
}

Value gelu(const Operation& op) {
  return apply(op, op.options<schema::GeluOptions>().approximate() ? kGeluTanh : kGelu);
}

Value square(const Operation& op) {
  return emit(ops::Binary{kMul, {}, op.requantized()}, {op[0], op[0]});
}

Value distance_squared(const Operation& op) {
  require(op.operands.size() == 2, "the operator takes 2 inputs, not {}", op.operands.size());
  return op.in_float([](Values in) { return squared_difference(in[0], in[1]); });
}

Value add_n(const Operation& op) {
  return op.in_float([](Values in) {
    Value sum = in[0];
    for (Value term : in.subspan(1)) sum = sum + term;
    return sum;
  });
}

// Shifts past the width act as the largest that fits, and negative ones as none.
Value right_shift(const Operation& op) {
  const auto largest = static_cast<float>(8 * size_of(op[0].dtype()) - 1);
  return binary(kShiftRight, op[0], clamp(op[1], {0, largest}));
}

Value select_v2(const Operation& op) { return select(op[0], op.as_output(1), op.as_output(2)); }

// Here a vector of conditions picks along the first axis, not the last.
Value select_v1(const Operation& op) {
  const Value condition =
      op[0].rank() == 1 ? unsqueeze(op[0], Dims::range(1, std::max(op[1].rank(), 1))) : op[0];
  return select(condition, op.as_output(1), op.as_output(2));
}

template <int kPart>
Value complex_part(const Operation& op) {
  require(op[0].dtype() == DType::kC64, "the input is {}, not complex", op[0].dtype());
  return squeeze(slice(bitcast(op[0], DType::kF32), -1, kPart, 1), {-1});
}

Value complex_abs(const Operation& op) {
  const Value real = complex_part<0>(op);
  const Value imaginary = complex_part<1>(op);
  return sqrt(real * real + imaginary * imaginary);
}

Value cast_to_output(const Operation& op) {
  const DType from = op[0].dtype();
  const DType to = op.output().dtype();
  if (from == DType::kC64 && to != from) return cast(complex_part<0>(op), to);
  if (to == DType::kC64 && to != from) {
    const Value real = unsqueeze(cast(op[0], DType::kF32), {-1});
    const Dims none = Dims::filled(real.rank(), 0);
    return bitcast(pad(real, none, none.with(real.rank() - 1, 1)), to);
  }
  return cast(op[0], to);
}

// With the scale that the file gives to 32-bit integers too, which only this operator reads.
Element scaled_element(const Operation& op, const Element& element, int32_t tensor) {
  if (!is_integer(element.dtype()) || element.is_quantized()) return element;
  const auto* stored = at(op.subgraph.tensors(), tensor, "tensor").quantization();
  const std::vector<float> scales = items(stored ? stored->scale() : nullptr);
  if (scales.size() != 1 || scales[0] == 0) {
    unsupported("{} without a scale, or with several, is not supported", element);
  }
  const std::vector<int64_t> zero_points = items(stored->zero_point());
  return {element.dtype(), scales[0],
          static_cast<int32_t>(zero_points.empty() ? 0 : zero_points[0])};
}

Value requantize(const Operation& op) {
  const Element& input = op[0].element();
  const Element from = scaled_element(op, input, op.stored.inputs()->Get(0));
  const Element to = scaled_element(op, op.output(), op.stored.outputs()->Get(0));
  if (from == input && to == op.output()) return convert(op[0], to);
  if (from.per_axis() || to.per_axis()) unsupported("{} to {} is not supported", from, to);
  return through_float(std::array{bitcast(op[0], from.dtype())}, to.dtype(), [&](Values in) {
    const Value scaled = (cast(in[0], DType::kF64) - from.zero_point()) *
                         (static_cast<double>(from.scale()) / to.scale());
    return to.is_quantized() ? unary(kRound, scaled) + to.zero_point() : scaled;
  });
}

// Rounds to a grid between the limits, moved so that zero lies on it.
Value fake_quant(const Operation& op) {
  const auto& options = op.options<schema::FakeQuantOptions>();
  require(options.num_bits() >= 2 && options.num_bits() <= 16 && options.min() < options.max(),
          "cannot fit {} bits to [{}, {}]", options.num_bits(), options.min(), options.max());
  const auto steps = static_cast<float>((1 << options.num_bits()) - 1 - options.narrow_range());
  const float scale = (options.max() - options.min()) / steps;
  const float zero = std::round(Clamp{0, steps}(-options.min() / scale));
  const Clamp limits{-zero * scale, (steps - zero) * scale};
  return unary(kFloor, (clamp(op[0], limits) - limits.min) * (1 / scale) + 0.5) * scale +
         limits.min;
}

// Counts the boundaries that each element has reached.
Value bucketize(const Operation& op) {
  const std::vector<float> stored = items(op.options<schema::BucketizeOptions>().boundaries());
  const Type type{DType::kF64, {std::ssize(stored)}};
  const Value boundaries = op.graph.add_constant(
      Tensor::from_reals(type, std::vector<double>(stored.begin(), stored.end())));
  const Value reached =
      compare(kGreaterEqual, unsqueeze(cast(op[0], DType::kF64), {-1}), boundaries);
  return reduce(ops::Reduce::Function::kSum, cast(reached, DType::kI32), {-1}, false);
}

constexpr Lowering kLowerings[] = {
    {Code::ABS, plain<kAbs>},
    {Code::ADD, activated<kAdd, schema::AddOptions>},
    {Code::ADD_N, add_n},
    {Code::ATAN2, plain<kAtan2>},
    {Code::BITCAST, [](const Operation& op) { return bitcast(op[0], op.output()); }},
    {Code::BITWISE_XOR, plain<kXor>},
    {Code::BUCKETIZE, bucketize},
    {Code::CAST, cast_to_output},
    {Code::CEIL, plain<kCeil>},
    {Code::COMPLEX_ABS, complex_abs},
    {Code::COS, plain<kCos>},
    {Code::DENSIFY, [](const Operation& op) { return op[0]; }},  // Constants load as dense.
    {Code::DEQUANTIZE, requantize},
    {Code::DIV, activated<kDiv, schema::DivOptions>},
    {Code::ELU, [](const Operation& op) { return apply(op, kElu, 1); }},
    {Code::EQUAL, plain<kEqual>},
    {Code::EXP, plain<kExp>},
    {Code::FAKE_QUANT, fake_quant},
    {Code::FLOOR, plain<kFloor>},
    {Code::FLOOR_DIV, plain<kFloorDiv>},
    {Code::FLOOR_MOD, plain<kFloorMod>},
    {Code::GELU, gelu},
    {Code::GREATER, plain<kGreater>},
    {Code::GREATER_EQUAL, plain<kGreaterEqual>},
    {Code::HARD_SWISH, plain<kHardSwish>},
    {Code::IMAG, complex_part<1>},
    {Code::LEAKY_RELU, leaky_relu},
    {Code::LESS, plain<kLess>},
    {Code::LESS_EQUAL, plain<kLessEqual>},
    {Code::LOG, plain<kLog>},
    {Code::LOGICAL_AND, plain<kAnd>},
    {Code::LOGICAL_NOT, plain<kNot>},
    {Code::LOGICAL_OR, plain<kOr>},
    {Code::LOGISTIC, plain<kSigmoid>},
    {Code::MAXIMUM, plain<kMax>},
    {Code::MINIMUM, plain<kMin>},
    {Code::MUL, activated<kMul, schema::MulOptions>},
    {Code::NEG, plain<kNeg>},
    {Code::NOT_EQUAL, plain<kNotEqual>},
    {Code::POW, plain<kPow>},
    {Code::PRELU, prelu},
    {Code::QUANTIZE, requantize},
    {Code::REAL, complex_part<0>},
    {Code::RELU, [](const Operation& op) { return apply(op, kClamp, 0, Clamp::kInfinity); }},
    {Code::RELU6, [](const Operation& op) { return apply(op, kClamp, 0, 6); }},
    {Code::RELU_0_TO_1, [](const Operation& op) { return apply(op, kClamp, 0, 1); }},
    {Code::RELU_N1_TO_1, [](const Operation& op) { return apply(op, kClamp, -1, 1); }},
    {Code::RIGHT_SHIFT, right_shift},
    {Code::ROUND, plain<kRound>},
    {Code::RSQRT, plain<kRsqrt>},
    {Code::SELECT, select_v1},
    {Code::SELECT_V2, select_v2},
    {Code::SIGN, plain<kSign>},
    {Code::SIN, plain<kSin>},
    {Code::SQRT, plain<kSqrt>},
    {Code::SQUARE, square},
    {Code::SQUARED_DIFFERENCE, distance_squared},
    {Code::STABLEHLO_ADD, plain<kAdd>},
    {Code::STABLEHLO_AND, plain<kAnd>},
    {Code::STABLEHLO_MAXIMUM, plain<kMax>},
    {Code::STABLEHLO_MINIMUM, plain<kMin>},
    {Code::STABLEHLO_MULTIPLY, plain<kMul>},
    {Code::STABLEHLO_SHIFT_LEFT, plain<kShiftLeft>},
    {Code::SUB, activated<kSub, schema::SubOptions>},
    {Code::TANH, plain<kTanh>},
};

}  // namespace

Family elementwise_family() { return kLowerings; }

}  // namespace twite::tflite
