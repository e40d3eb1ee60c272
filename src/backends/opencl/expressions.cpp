#include "backends/opencl/expressions.h"

#include <numeric>

#include "backends/opencl/mul.h"
#include "twite/ops/binary.h"
#include "twite/ops/convert.h"
#include "twite/ops/mul.h"
#include "twite/ops/unary.h"

namespace twite::opencl {
namespace {

using Function = ops::Binary::Function;
using Names = std::vector<std::string>;

constexpr int64_t kMaxTable = 1 << 16;

std::string_view unsigned_type(DType dtype) { return size_of(dtype) == 8 ? "ulong" : "uint"; }

std::string clamped(LaneCode& code, DType dtype, const std::string& x, const Clamp& limits) {
  if (!is_float(dtype) && limits == Clamp{}) return x;
  const std::string low = code.real(limits.min), high = code.real(limits.max);
  if (is_float(dtype)) return formatted("clamped({}, {}, {})", x, low, high);
  const std::string_view type = stored_type(dtype);
  return formatted("min(max({}, convert_{}_sat({})), convert_{}_sat({}))", narrowed(dtype, x), type,
                   low, type, high);
}

std::string centred(LaneCode& code, Value value, std::string_view x) {
  return code.assign(DType::kF32,
                     formatted("(float)({} - {})", x, code.integer(value.element().zero_point())));
}

std::string key_of(Value value, std::string_view x) {
  return formatted("({} + {})", x, -lowest(value.dtype()));
}

// Whether the formulas of ops/quantized.h, or a comparison of stored numbers, do not cover it.
bool is_defined_in_f64(const Node& node) {
  const Element& element = node.operand(0).element();
  if (!element.is_quantized()) return false;
  if (const auto* op = node.as<ops::Binary>()) {
    using enum Function;
    constexpr std::array kInF32 = {kAdd, kSub, kMul, kMin, kMax, kPrelu};
    return std::count(kInF32.begin(), kInF32.end(), op->function) == 0;
  }
  if (node.as<ops::Compare>()) return element != node.operand(1).element() || element.scale() <= 0;
  return node.as<ops::Unary>();
}

// How many stored numbers an operand may have.
int64_t choices(Value x) {
  const bool is_fixed = x.constant() && x.type().elements() == 1;
  return is_fixed ? 1 : highest(x.dtype()) - lowest(x.dtype()) + 1;
}

// A table has an axis for each operand.
Shape table_shape(const Node& node) {
  Shape shape;
  for (const Value x : node.operands()) shape.push_back(choices(x));
  return shape;
}

// The reference's results for all stored numbers.
Operand tabulated(const Node& node, StepBuilder& step) {
  const Shape shape = table_shape(node);
  Digest key = Digest().with(to_string(node.op()));
  for (const Value x : node.operands()) {
    key = choices(x) == 1 ? key.with(x.constant()->digest()) : key.with(to_string(x.element()));
  }
  return step.weights(node.result().dtype(), shape.product(), key, [&](std::byte* to) {
    std::vector<Tensor> axes;
    for (int axis = 0; axis < shape.size(); ++axis) {
      const Value x = node.operand(axis);
      std::vector<int64_t> all(shape[axis]);
      std::iota(all.begin(), all.end(), lowest(x.dtype()));
      if (all.size() == 1) all = to_integers(x.constant()->load());
      const Shape along = Dims::filled(shape.size(), 1).with(axis, shape[axis]);
      axes.push_back(Tensor::from_integers({x.element(), along}, all));
    }
    const View output{{node.result().element(), shape}, to};
    node.op().reference(std::vector<ConstView>(axes.begin(), axes.end()), {&output, 1});
  });
}

std::string looked_up(const Node& node, LaneCode& code, const Names& operands) {
  std::string index = "0";
  for (size_t i = 0; i < operands.size(); ++i) {
    const Value x = node.operand(i);
    if (choices(x) > 1)
      index = formatted("({}) * {} + {}", index, choices(x), key_of(x, operands[i]));
  }
  return code.look_up(tabulated(node, code.step()), index);
}

std::string unary(const Node& node, const ops::Unary& op, LaneCode& code, const std::string& x) {
  const DType dtype = node.operand(0).dtype();
  if (is_float(dtype)) {
    const std::string alpha = code.real(op.alpha), beta = code.real(op.beta);
    return formatted("FLOAT_{}({}, {}, {})", op.function, x, alpha, beta);
  }
  if (op.function == ops::Unary::Function::kClamp)
    return clamped(code, dtype, x, {op.alpha, op.beta});
  if (op.function == ops::Unary::Function::kNot && dtype == DType::kBool) return "!" + x;
  return formatted("INTEGER_{}({}, {})", op.function, unsigned_type(dtype), x);
}

// The formulas of ops/quantized.h. A product of two 17-bit numbers rounds alike in f32.
std::string quantized_binary(const Node& node, const ops::Binary& op, LaneCode& code,
                             const Names& operands) {
  const Element &left = node.operand(0).element(), &right = node.operand(1).element();
  const Element& result = node.result().element();
  const std::string a = centred(code, node.operand(0), operands[0]);
  const std::string b = centred(code, node.operand(1), operands[1]);
  const auto times = [&](const std::string& x, float multiplier) {
    return code.assign(DType::kF32, formatted("{} * {}", x, code.real(multiplier)));
  };
  std::string scaled;
  if (op.function == Function::kMul || op.function == Function::kPrelu) {
    scaled = times(formatted("{} * {}", a, b), product_multiplier(left, right, 0, result));
    if (op.function == Function::kPrelu) {
      scaled =
          formatted("{} < 0.0f ? {} : {}", a, scaled, times(a, rescale_multiplier(left, result)));
    }
  } else {
    const std::string x = times(a, rescale_multiplier(left, result));
    const std::string y = times(b, rescale_multiplier(right, result));
    scaled = arithmetic(op.function, DType::kF32, x, y);
  }
  return code.quantize(scaled, Quantizer(result, op.clamp));
}

std::string binary(const Node& node, const ops::Binary& op, LaneCode& code, Names operands) {
  const DType dtype = node.result().dtype();
  if (node.operand(0).element().is_quantized()) return quantized_binary(node, op, code, operands);
  std::string& b = operands[1];
  if (!is_float(dtype) && op.function >= Function::kDiv && op.function <= Function::kFloorMod) {
    const std::string fault = code.fault(to_string(node) + ": an integer was divided by zero");
    b = code.assign(dtype, formatted("{} != 0 ? {} : ({}, 1)", b, b, fault));
  }
  return clamped(code, dtype, arithmetic(op.function, dtype, operands[0], b), op.clamp);
}

std::string cast(DType from, DType to, const std::string& x) {
  if (is_float(to)) return formatted("convert_float({})", x);
  if (!is_float(from) || to == DType::kBool) return x;
  return formatted("isnan({}) ? 0 : convert_{}_sat({})", x, stored_type(to), x);
}

// The scale and the zero point of an element of `value`.
std::pair<std::string, std::string> parameters(LaneCode& code, Value value) {
  const Quantization& q = *value.element().quantization();
  if (!q.per_axis()) {
    std::string scale = code.real(q.scales[0]);
    return {std::move(scale), code.integer(q.zero_points[0])};
  }
  const ops::StridedSource along{0, Dims::filled(value.rank(), 0).with(q.axis, 1)};
  std::string scale = code.load(code.step().table(q.scales), value.shape(), along);
  return {std::move(scale), code.load(code.step().table(q.zero_points), value.shape(), along)};
}

std::string quantize(const Node& node, LaneCode& code, const std::string& x) {
  const Value operand = node.operand(0), result = node.result();
  if (operand.element().is_quantized()) {
    const std::string centre = centred(code, operand, x);
    const float multiplier = rescale_multiplier(operand.element(), result.element());
    return code.quantize(centre + " * " + code.real(multiplier), Quantizer(result.element()));
  }
  const auto [scale, zero] = parameters(code, result);
  return formatted(
      "convert_int_rte(fmin(fmax(quotient({}, {}), (float)({} - {})), (float)({} - {}))) + {}", x,
      scale, lowest(result.dtype()), zero, highest(result.dtype()), zero, zero);
}

std::string expression(const Node& node, LaneCode& code, const Names& operands) {
  const std::string& x = operands[0];
  if (is_defined_in_f64(node)) return looked_up(node, code, operands);
  if (const auto* op = node.as<ops::Unary>()) return unary(node, *op, code, x);
  if (const auto* op = node.as<ops::Binary>()) return binary(node, *op, code, operands);
  if (node.as<ops::Mul>()) return multiplied(node, code, x, operands[1]);
  if (const auto* op = node.as<ops::Compare>()) {
    constexpr std::array kSigns = {"==", "!=", "<", "<=", ">", ">="};
    return formatted("{} {} {}", x, kSigns.at(static_cast<size_t>(op->relation)), operands[1]);
  }
  if (node.as<ops::Select>()) return formatted("{} ? {} : {}", x, operands[1], operands[2]);
  if (node.as<ops::Cast>()) return cast(node.operand(0).dtype(), node.result().dtype(), x);
  if (node.as<ops::Quantize>()) return quantize(node, code, x);
  if (node.as<ops::Lookup>()) {
    return code.look_up(code.step().input(node.operand(1)), key_of(node.operand(0), x));
  }
  const auto [scale, zero] = parameters(code, node.operand(0));
  return formatted("(float)({} - {}) * {}", x, zero, scale);
}

}  // namespace

std::string narrowed(DType dtype, std::string_view x) {
  if (dtype == DType::kBool) return formatted("({}) != 0", x);
  if (dtype == DType::kF16) return formatted("from_f16(to_f16({}))", x);
  if (dtype == DType::kBF16) return formatted("DECODE_BF16(to_bf16({}))", x);
  return formatted("({})({})", stored_type(dtype), x);
}

std::string arithmetic(Function function, DType dtype, std::string_view a, std::string_view b) {
  if (is_float(dtype)) return formatted("FLOAT_{}({}, {})", function, a, b);
  return formatted("INTEGER_{}({}, {}, {})", function, unsigned_type(dtype), a, b);
}

bool is_elementwise(const Node& node) {
  return node.as<ops::Unary>() || node.as<ops::Binary>() || node.as<ops::Compare>() ||
         node.as<ops::Select>() || node.as<ops::Cast>() || node.as<ops::Quantize>() ||
         node.as<ops::Dequantize>() || node.as<ops::Lookup>() || node.as<ops::Mul>();
}

Refusal refuse_expression(const Node& node) {
  if (node.as<ops::Select>() || node.as<ops::Lookup>()) return {};
  if (Refusal refusal = refuse_arithmetic(node)) return refusal;
  if (is_defined_in_f64(node) && table_shape(node).product() > kMaxTable) {
    return "it is defined in f64, and its operands have too many bits for a table";
  }
  return {};
}

std::string express(const Node& node, LaneCode& code, Value given, std::string_view name) {
  Names operands;
  for (const Value operand : node.operands()) {
    if (node.as<ops::Lookup>() && !operands.empty()) break;
    operands.push_back(operand == given ? std::string(name)
                                        : code.load(operand, node.result().shape()));
  }
  return express(node, code, operands);
}

std::string express(const Node& node, LaneCode& code, const Names& operands) {
  const DType dtype = node.result().dtype();
  const std::string result = expression(node, code, operands);
  return code.assign(dtype, is_float(dtype) ? result : narrowed(dtype, result));
}

}  // namespace twite::opencl
