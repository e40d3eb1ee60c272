// Arithmetic, activations, comparisons and conversions.
#include <numbers>

#include "formats/onnx/write/writer.h"
#include "ops/builders.h"

namespace twite::onnx {
namespace {

using namespace ops;

// In the order of Unary::Function, as far as kSoftplus. The empty ones take more than a name.
constexpr std::string_view kUnary[] = {
    "Abs",  "Neg",  "Sign", "",      "",      "Floor", "Ceil",    "Round",   "Reciprocal", "Sqrt",
    "",     "Exp",  "Log",  "Erf",   "Sin",   "Cos",   "Tan",     "Asin",    "Acos",       "Atan",
    "Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh", "Sigmoid", "Softplus"};
static_assert(std::size(kUnary) == static_cast<size_t>(Unary::Function::kSoftplus) + 1);

Name apply(Writer& w, const Unary& op, Name x, DType dtype) {
  using enum Unary::Function;
  const auto times = [&](Name a, double b) { return w.node("Mul", {a, w.scalar(dtype, b)}); };
  const auto plus = [&](Name a, double b) { return w.node("Add", {a, w.scalar(dtype, b)}); };
  // As PyTorch spells it, which runtimes fuse. ONNX's own Gelu would need opset 20.
  const auto gelu = [&](Name curve) { return times(w.node("Mul", {x, plus(curve, 1)}), 0.5); };
  switch (op.function) {
    case kClamp:
      return w.clamped(x, dtype, {op.alpha, op.beta});
    case kNot:
      return w.node("BitwiseNot", {x});
    case kRsqrt:
      return w.node("Reciprocal", {w.node("Sqrt", {x})});
    case kSwish:
      return w.node("Mul", {x, w.node("Sigmoid", {x})});
    case kGelu:
      return gelu(w.node("Erf", {w.node("Div", {x, w.scalar(dtype, std::numbers::sqrt2)})}));
    case kGeluTanh: {
      const Name cubic = times(w.node("Pow", {x, w.scalar(dtype, 3)}), 0.044715);
      constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      return gelu(w.node("Tanh", {times(w.node("Add", {x, cubic}), kSlope)}));
    }
    case kElu:
      return w.node("Elu", {x}, {{"alpha", op.alpha}});
    case kLeakyRelu:
      return w.node("LeakyRelu", {x}, {{"alpha", op.alpha}});
    case kHardSigmoid:
      return w.node("HardSigmoid", {x}, {{"alpha", op.alpha}, {"beta", op.beta}});
    case kHardSwish:
      return w.node("HardSwish", {x});
    default:
      return w.node(kUnary[static_cast<size_t>(op.function)], {x});
  }
}

void write(Writer& w, const Node& n, const Unary& op) {
  const Value x = n.operand(0);
  if (op.function == Unary::Function::kNot && x.dtype() == DType::kBool) {
    return w.set_stored(n.result(), w.node("Not", {w.stored(x)}));
  }
  w.set_number(n.result(), apply(w, op, w.number(x), arithmetic_type(x)));
}

Value is_negative(Value x) { return compare(Compare::Relation::kLess, x, 0); }

Value arctangent(Value y, Value x) {
  const Value half_turn = scalar_like(x, std::numbers::pi);
  const Value on_axis = compare(Compare::Relation::kEqual, y, 0);
  const Value angle = select(on_axis, y, unary(Unary::Function::kAtan, y / x));
  return select(is_negative(x), angle + select(is_negative(y), -half_turn, half_turn), angle);
}

Name apply(Writer& w, Binary::Function function, Value left, Value right) {
  using enum Binary::Function;
  const Name a = w.number(left);
  const Name b = w.number(right);
  const DType dtype = arithmetic_type(left);
  const auto simply = [&](std::string_view type) { return w.node(type, {a, b}); };
  const auto floor_quotient = [&] { return w.node("Floor", {simply("Div")}); };
  switch (function) {
      // clang-format off
    case kAdd: return simply("Add");
    case kSub: return simply("Sub");
    case kMul: return simply("Mul");
    case kDiv: return simply("Div");
    case kMin: return simply("Min");
    case kMax: return simply("Max");
    case kPow: return simply("Pow");
    case kAnd: return simply("BitwiseAnd");
    case kOr: return simply("BitwiseOr");
    case kXor: return simply("BitwiseXor");
    case kMod: return w.node("Mod", {a, b}, {{"fmod", 1}});
    case kAtan2: return w.stored(arctangent(dequantize(left), dequantize(right)));
      // clang-format on
    case kFloorDiv:
      if (is_float(dtype)) return floor_quotient();
      return w.node("Div", {w.node("Sub", {a, simply("Mod")}), b});
    case kFloorMod:
      if (!is_float(dtype)) return simply("Mod");
      return w.node("Sub", {a, w.node("Mul", {floor_quotient(), b})});
    case kPrelu:
      if (is_float(dtype) && broadcast_shapes(left.shape(), right.shape()) == left.shape()) {
        return simply("PRelu");
      }
      return w.node("Where", {w.node("Less", {a, w.scalar(dtype, 0)}), simply("Mul"), a});
    default:
      if (!is_unsigned(dtype)) unsupported("ONNX Runtime cannot shift {}", left.dtype());
      return w.node("BitShift", {a, b}, {{"direction", function == kShiftLeft ? "LEFT" : "RIGHT"}});
  }
}

void write(Writer& w, const Node& n, const Binary& op) {
  using enum Binary::Function;
  const Binary::Function f = op.function;
  if (n.result().dtype() == DType::kBool && (f == kAnd || f == kOr || f == kXor)) {
    const std::string_view type = f == kAnd ? "And" : f == kOr ? "Or" : "Xor";
    return w.set_stored(n.result(), w.node(type, {w.stored(n.operand(0)), w.stored(n.operand(1))}));
  }
  w.set_number(n.result(), apply(w, f, n.operand(0), n.operand(1)), op.clamp);
}

void write(Writer& w, const Node& n, const Compare& op) {
  constexpr std::string_view kTypes[] = {"Equal",       "Equal",   "Less",
                                         "LessOrEqual", "Greater", "GreaterOrEqual"};
  const Name y = w.node(kTypes[static_cast<size_t>(op.relation)],
                        {w.number(n.operand(0)), w.number(n.operand(1))});
  w.set_stored(n.result(), op.relation == Compare::Relation::kNotEqual ? w.node("Not", {y}) : y);
}

void write(Writer& w, const Node& n, const Select& /*op*/) {
  w.set_number(n.result(), w.node("Where", {w.stored(n.operand(0)), w.number(n.operand(1)),
                                            w.number(n.operand(2))}));
}

// ONNX leaves open what becomes of a float that the integers cannot hold.
void write(Writer& w, const Node& n, const Cast& op) {
  const DType from = n.operand(0).dtype();
  Name x = w.stored(n.operand(0));
  if (is_float(from) && is_integer(op.dtype) && size_of(op.dtype) < 4) {
    x = w.clamped(x, from,
                  {static_cast<float>(lowest(op.dtype)), static_cast<float>(highest(op.dtype))});
  }
  w.set_stored(n.result(), w.cast(x, op.dtype));
}

void write(Writer& w, const Node& n, const Quantize& /*op*/) {
  const Value x = n.operand(0);
  w.set_moved(n.result(), w.real(is_float(x.dtype()) ? cast(x, DType::kF32) : x));
}

void write(Writer& w, const Node& n, const Dequantize& /*op*/) {
  w.set_stored(n.result(), w.real(n.operand(0)));
}

void write(Writer& w, const Node& n, const Bitcast& op) {
  const DType from = n.operand(0).dtype();
  const DType to = op.output.dtype();
  if (from != to && !(is_integer(from) && is_integer(to) && size_of(from) == size_of(to))) {
    unsupported("ONNX cannot read {} as {}", from, to);
  }
  const Name x = w.stored(n.operand(0));
  w.set_stored(n.result(), from == to ? x : w.cast(x, to));
}

void write(Writer& w, const Node& n, const RandomNumbers& op) {
  const Name numbers =
      w.node(op.normal ? "RandomNormal" : "RandomUniform", {}, {{"shape", op.type.shape}});
  w.set_stored(n.result(), w.cast(numbers, op.type.dtype()));
}

}  // namespace

bool write_elementwise(Writer& w, const Node& node) {
  return visit<Unary, Binary, Compare, Select, Cast, Quantize, Dequantize, Bitcast, RandomNumbers>(
      node.op(), [&](const auto& op) { write(w, node, op); });
}

}  // namespace twite::onnx
