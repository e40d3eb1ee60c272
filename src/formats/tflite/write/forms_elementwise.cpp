// Arithmetic, comparisons and selection.
#include <algorithm>

#include "formats/tflite/write/form.h"
#include "ops/builders.h"

namespace twite::tflite::writer {
namespace {

using enum ops::Binary::Function;
using enum ops::Compare::Relation;

// Every kernel broadcasts over four axes. Gives null if those suffice, and otherwise the operator
// with each run of axes that broadcast alike merged into one.
Value on_fewer_axes(const Step& in) {
  constexpr int kMaxRank = 4;
  const Shape& shape = in.type().shape;
  if (shape.size() <= kMaxRank) return {};
  std::vector<Value> operands = in.node.operands();
  std::vector<Shape> merged(operands.size());
  unsigned previous = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const auto size_in = [&](Value x) {
      const int own = axis - shape.size() + x.rank();
      return own < 0 ? 1 : x.dim(own);
    };
    unsigned spanning = 0;
    for (const Value x : operands) spanning = 2 * spanning + (size_in(x) == 1 ? 0 : 1);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (spanning != previous) merged[i].push_back(1);
      merged[i].back() *= size_in(operands[i]);
    }
    previous = spanning;
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = merged[i].size() <= kMaxRank ? reshape(operands[i], merged[i])
                                               : reshape(broadcast(operands[i], shape), {-1});
  }
  return reshape(in.again(std::move(operands)), shape);
}

Value magnitude(Value x) { return unary(ops::Unary::Function::kAbs, x); }

// The remainder that has the sign of the dividend.
Value truncated_remainder(Value a, Value b) {
  const Value positive = binary(kFloorMod, magnitude(a), magnitude(b));
  return select(compare(kLess, a, 0), -positive, positive);
}

// The format has only the exclusive or. This is (a + b - (a ^ b)) / 2, without its overflow.
Value bitwise_and(Value a, Value b) {
  const Value differs = binary(kXor, a, b);
  const auto half = [](Value x) { return binary(kShiftRight, x, scalar_like(x, 1)); };
  const auto odd = [&](Value x) { return x - half(x) * 2; };
  return half(a) + half(b) - half(differs) + half(odd(a) + odd(b) - odd(differs));
}

// int64 as int32. A number that does not fit stops the run, as an index out of range.
Value narrowed(Value x) {
  const Value low = cast(x, DType::kI32);
  const Value overflows = compare(kNotEqual, cast(low, DType::kI64), x);
  return low + gather(int32s(x, {0}), cast(overflows, DType::kI32));
}

// What has no builtin, or none for integers, in terms of others. Null for the rest.
Value composed(ops::Binary::Function function, const Step& in) {
  const Value a = in[0], b = in[1];
  const bool is_whole = is_integer(a.dtype());
  if (function == kMod) return truncated_remainder(a, b);
  if (function == kAnd && is_whole) return bitwise_and(a, b);
  if (function == kOr && is_whole) return binary(kXor, binary(kXor, a, b), bitwise_and(a, b));
  if ((function == kDiv || function == kFloorDiv) && a.dtype() == DType::kI64) {
    return cast(binary(function, narrowed(a), narrowed(b)), DType::kI64);
  }
  if (function == kPrelu && (is_whole || a.shape() != in.type().shape)) {
    return select(compare(kLess, a, 0), a * b, a);
  }
  if (function == kAtan2 && a.shape() != b.shape()) {
    return binary(kAtan2, broadcast(a, in.type().shape), broadcast(b, in.type().shape));
  }
  if (function == kShiftLeft && b.constant()) return a * binary(kShiftLeft, scalar_like(b, 1), b);
  return {};
}

Options arithmetic_options(Code code, Activation activation) {
  return code == Code::ADD   ? options(schema::CreateAddOptions, activation, false)
         : code == Code::SUB ? options(schema::CreateSubOptions, activation, false)
         : code == Code::MUL ? options(schema::CreateMulOptions, activation)
                             : options(schema::CreateDivOptions, activation);
}

Value binary_function(const ops::Binary& op, const Step& in) {
  struct Kernel {
    ops::Binary::Function function;
    Code code;
    unsigned kinds;
  };
  static constexpr Kernel kKernels[] = {
      {kAdd, Code::ADD, kFloat | kInts | kQuantized},
      {kSub, Code::SUB, kFloat | kInts | kQuantized},
      {kMul, Code::MUL, kFloat | kInts | kQuantized},
      {kDiv, Code::DIV, kFloat | kInt32},
      {kFloorDiv, Code::FLOOR_DIV, kFloat | kInt32},
      {kFloorMod, Code::FLOOR_MOD, kFloat | kInts},
      {kMin, Code::MINIMUM, kFloat | kInts | kBytes | kShorts | kQuantized},
      {kMax, Code::MAXIMUM, kFloat | kInts | kBytes | kShorts | kQuantized},
      {kPow, Code::POW, kFloat | kInt32},
      {kPrelu, Code::PRELU, kFloat | kQBytes},
      {kAtan2, Code::ATAN2, kFloat},
      {kAnd, Code::LOGICAL_AND, kBools},
      {kOr, Code::LOGICAL_OR, kBools},
      {kXor, Code::NOT_EQUAL, kBools},
      {kXor, Code::BITWISE_XOR, kInt32 | kBytes | kShorts},
      {kShiftRight, Code::RIGHT_SHIFT, kInt32},
  };
  if (const Value y = on_fewer_axes(in)) return y;
  if (in.takes(kFloat | kInts)) {
    if (const Value y = composed(op.function, in)) return clamp(y, op.clamp);
  }
  const auto* kernel = std::find_if(std::begin(kKernels), std::end(kKernels), [&](const Kernel& k) {
    return k.function == op.function && in.keeps_among(k.kinds);
  });
  if (kernel == std::end(kKernels)) return in.widened();
  if (op.function <= kDiv) {
    return in.activated(kernel->code, {in[0], in[1]}, op.clamp, [&](Activation activation) {
      return arithmetic_options(kernel->code, activation);
    });
  }
  // These two compare stored numbers. Rescaling keeps their order, so it may come first.
  const auto operand = [&](Value x) {
    return op.function == kMin || op.function == kMax ? convert(x, in.output()) : x;
  };
  return clamp(in.as(kernel->code, {operand(in[0]), operand(in[1])}), op.clamp);
}

Value comparison(const ops::Compare& op, const Step& in) {
  constexpr Code kCodes[] = {Code::EQUAL,      Code::NOT_EQUAL, Code::LESS,
                             Code::LESS_EQUAL, Code::GREATER,   Code::GREATER_EQUAL};
  if (const Value y = on_fewer_axes(in)) return y;
  if (!in.takes(kFloat | kInts)) return in.widened();
  return in.as(kCodes[static_cast<size_t>(op.relation)], {in[0], in[1]});
}

Value selection(const ops::Select& /*op*/, const Step& in) {
  if (const Value y = on_fewer_axes(in)) return y;
  if (is_among(in.output(), kFloat | kInts | kBools | kBytes | kShorts | kQuantized)) {
    return in.as(Code::SELECT_V2, in.node.operands());
  }
  const size_t size = size_of(in.type().dtype());
  const DType dtype = size == 2 ? DType::kI16 : size == 4 ? DType::kI32 : DType::kI64;
  return bitcast(select(in[0], bitcast(in[1], dtype), bitcast(in[2], dtype)), in.output());
}

constexpr Form kForms[] = {Form::of<binary_function>(), Form::of<comparison>(),
                           Form::of<selection>()};

}  // namespace

Family elementwise_family() { return kForms; }

}  // namespace twite::tflite::writer
