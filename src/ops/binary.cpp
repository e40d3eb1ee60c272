#include "twite/ops/binary.h"

#include <cmath>
#include <compare>
#include <cstring>

#include "base/portable_math.h"
#include "ops/checks.h"
#include "ops/quantized.h"
#include "ops/rows.h"
#include "twite/ops/unary.h"

namespace twite {
namespace ops {
namespace {

using Function = Binary::Function;
using enum Binary::Function;

constexpr auto kNames = std::to_array<std::string_view>(
    {"add", "sub", "mul", "div", "floor_div", "mod", "floor_mod", "min", "max", "pow", "prelu",
     "atan2", "and", "or", "xor", "shift_left", "shift_right"});
static_assert(kNames.size() == static_cast<size_t>(kShiftRight) + 1);

template <class T>
T floor_mod(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

// `single` rounds a quotient to f32 before its floor is taken, as f32 arithmetic does.
double apply(Function function, double a, double b, bool single) {
  switch (function) {
      // clang-format off
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kFloorDiv: return std::floor(single ? static_cast<float>(a / b) : a / b);
    case kMod: return std::fmod(a, b);
    case kFloorMod: return floor_mod(std::fmod(a, b), b);
    case kMin: return a < b || std::isnan(a) ? a : b;
    case kMax: return a > b || std::isnan(a) ? a : b;
    case kPow: return portable::pow(a, b);
    case kPrelu: return a < 0 ? a * b : a;
    default: return portable::atan2(a, b);
      // clang-format on
  }
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t result = 1;
  for (; exponent != 0; exponent /= 2, base = times(base, base)) {
    if (exponent % 2 != 0) result = times(result, base);
  }
  return result;
}

int64_t divide(Function function, int64_t a, int64_t b, bool is_unsigned) {
  require(b != 0, "an integer was divided by zero");
  const bool wants_quotient = function == kDiv || function == kFloorDiv;
  if (is_unsigned) {
    const auto x = static_cast<uint64_t>(a);
    const auto y = static_cast<uint64_t>(b);
    return static_cast<int64_t>(wants_quotient ? x / y : x % y);
  }
  if (b == -1) return wants_quotient ? times(a, b) : 0;  // The lowest int64 would trap.
  const bool adjusts =
      (function == kFloorDiv || function == kFloorMod) && floor_mod(a % b, b) != a % b;
  return wants_quotient ? a / b - (adjusts ? 1 : 0) : a % b + (adjusts ? b : 0);
}

std::strong_ordering order(int64_t a, int64_t b, bool is_unsigned) {
  return is_unsigned ? static_cast<uint64_t>(a) <=> static_cast<uint64_t>(b) : a <=> b;
}

int64_t apply(Function function, int64_t a, int64_t b, bool is_unsigned) {
  const auto bits = static_cast<uint64_t>(a);
  const auto count = static_cast<uint64_t>(b);
  switch (function) {
      // clang-format off
    case kAdd: return plus(a, b);
    case kSub: return static_cast<int64_t>(bits - count);
    case kMul: return times(a, b);
    case kMin: return std::is_lt(order(a, b, is_unsigned)) ? a : b;
    case kMax: return std::is_gt(order(a, b, is_unsigned)) ? a : b;
    case kPow: return power(a, b);
    case kPrelu: return a < 0 && !is_unsigned ? times(a, b) : a;
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kShiftLeft: return count < 64 ? static_cast<int64_t>(bits << count) : 0;
    case kShiftRight:
      if (is_unsigned) return count < 64 ? static_cast<int64_t>(bits >> count) : 0;
      return a >> std::min<uint64_t>(count, 63);
    default: return divide(function, a, b, is_unsigned);
      // clang-format on
  }
}

void run_quantized(const Binary& op, Inputs in, const View& out) {
  const Element& left = in[0].type.element;
  const Element& right = in[1].type.element;
  const Element& result = out.type.element;
  const float left_multiplier = rescale_multiplier(left, result);
  const float right_multiplier = rescale_multiplier(right, result);
  const float multiplier = product_multiplier(left, right, 0, result);
  const auto scaled = [&](double a, double b) -> double {
    const float x = static_cast<float>(a) * left_multiplier;
    const float y = static_cast<float>(b) * right_multiplier;
    switch (op.function) {
        // clang-format off
      case kAdd: return x + y;
      case kSub: return x - y;
      case kMin: return std::min(x, y);
      case kMax: return std::max(x, y);
      case kMul: return static_cast<float>(a * b) * multiplier;
      case kPrelu: return a < 0 ? static_cast<float>(a * b) * multiplier : x;
      default: return apply(op.function, a * left.scale(), b * right.scale(), true) / result.scale();
        // clang-format on
    }
  };
  const Quantizer quantizer(result, op.clamp);
  map_elements<double, 2>(in, out, [&](double a, double b) {
    return quantizer(scaled(a - left.zero_point(), b - right.zero_point()));
  });
}

// Batch norms scale whole filters, so this has vector code. The product of two f32 is exact in f64,
// so it rounds as the general loop does.
void multiply_floats(Inputs in, const View& out) {
  using Floats [[gnu::vector_size(16)]] = float;
  const auto strides = [&](size_t k) { return broadcast_strides(in[k].shape(), out.shape()); };
  const float *left = in[0].as<float>().data(), *right = in[1].as<float>().data();
  float* to = out.as<float>().data();
  for (Rows rows(out.shape(), {strides(0), strides(1)}, INT64_MAX); rows; ++rows) {
    const Run a = rows.run(0), b = rows.run(1);
    const auto length = static_cast<int64_t>(rows.length());
    int64_t i = 0;
    for (Floats x; a.step == 1 && b.step == 0 && i + 4 <= length; i += 4, to += 4) {
      std::memcpy(&x, left + a.offset + i, sizeof x);
      x *= right[b.offset];
      std::memcpy(to, &x, sizeof x);
    }
    for (; i < length; ++i) *to++ = left[a.offset + i * a.step] * right[b.offset + i * b.step];
  }
}

// Throws unless the two can meet in arithmetic or a comparison.
void require_compatible(const Element& a, const Element& b) {
  if (a != DType::kBool) require_number(a, true);
  if (b != DType::kBool) require_number(b, true);
  require(a == b || (a.is_quantized() && b.is_quantized()), "its operands are {} and {}", a, b);
}

bool holds(Compare::Relation relation, std::partial_ordering order) {
  switch (relation) {
      // clang-format off
    case Compare::Relation::kEqual: return std::is_eq(order);
    case Compare::Relation::kNotEqual: return std::is_neq(order);
    case Compare::Relation::kLess: return std::is_lt(order);
    case Compare::Relation::kLessEqual: return std::is_lteq(order);
    case Compare::Relation::kGreater: return std::is_gt(order);
    default: return std::is_gteq(order);
      // clang-format on
  }
}

}  // namespace

std::string_view to_string(Function function) { return kNames.at(static_cast<size_t>(function)); }

bool Binary::commutes() const {
  return function == kAdd || function == kMul || function == kMin || function == kMax ||
         function == kAnd || function == kOr || function == kXor;
}

void Binary::describe(Attributes& attributes) const {
  attributes("function", function)("clamp", clamp, {})("output", output);
}

Type Binary::infer(Types in) const {
  const Element& element = in[0].element;
  require_compatible(element, in[1].element);
  const bool plain_integer = !is_float(element.dtype()) && !element.is_quantized();
  if (plain_integer ? function == kAtan2 : function >= kAnd) {
    unsupported("{} cannot take {} elements", function, element);
  }
  return {requantized(element, output), broadcast_shapes(in[0].shape, in[1].shape)};
}

void Binary::reference(Inputs in, Outputs out) const {
  const DType dtype = in[0].dtype();
  if (in[0].type.element.is_quantized()) {
    run_quantized(*this, in, out[0]);
  } else if (dtype == DType::kF32 && function == kMul && clamp == Clamp{}) {
    multiply_floats(in, out[0]);
  } else if (is_float(dtype)) {
    map_elements<double, 2>(in, out[0], [&](double a, double b) {
      return clamp(apply(function, a, b, dtype != DType::kF64));
    });
  } else {
    map_elements<int64_t, 2>(in, out[0], [&](int64_t a, int64_t b) {
      return apply(function, a, b, is_unsigned(dtype));
    });
    if (clamp == Clamp{}) return;
    const ConstView wrapped = out[0];
    Unary{Unary::Function::kClamp, clamp.min, clamp.max}.reference({&wrapped, 1}, out);
  }
}

void Compare::describe(Attributes& attributes) const {
  attributes.choice("relation", relation,
                    {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"});
}

Type Compare::infer(Types in) const {
  require_compatible(in[0].element, in[1].element);
  return {DType::kBool, broadcast_shapes(in[0].shape, in[1].shape)};
}

void Compare::reference(Inputs in, Outputs out) const {
  const Element& left = in[0].type.element;
  const Element& right = in[1].type.element;
  if (is_float(left.dtype()) || left.is_quantized()) {
    map_elements<double, 2>(in, out[0], [&](double a, double b) {
      return holds(relation, (a - left.zero_point()) * left.scale() <=>
                                 (b - right.zero_point()) * right.scale());
    });
  } else {
    map_elements<int64_t, 2>(in, out[0], [&](int64_t a, int64_t b) {
      return holds(relation, order(a, b, is_unsigned(left.dtype())));
    });
  }
}

Type Select::infer(Types in) const {
  require(in[0].dtype() == DType::kBool, "its condition is {}, not bool", in[0].element);
  require(in[1].element == in[2].element && !in[1].element.per_axis(), "its choices are {} and {}",
          in[1].element, in[2].element);
  return in[1].with_shape(
      broadcast_shapes(in[0].shape, broadcast_shapes(in[1].shape, in[2].shape)));
}

void Select::reference(Inputs in, Outputs out) const {
  const Shape& shape = out[0].shape();
  const auto strides = [&](size_t k) { return broadcast_strides(in[k].shape(), shape); };
  const auto size = static_cast<int64_t>(size_of(out[0].dtype()));
  std::byte* target = out[0].bytes().data();
  for (Rows rows(shape, {strides(0), strides(1), strides(2)}); rows; ++rows) {
    for (int64_t i = 0; i < static_cast<int64_t>(rows.length()); ++i) {
      const auto element = [&](size_t k, int64_t bytes) {
        const Run run = rows.run(k);
        return static_cast<const std::byte*>(in[k].data) + (run.offset + i * run.step) * bytes;
      };
      target = std::copy_n(element(*element(0, 1) != std::byte{0} ? 1 : 2, size), size, target);
    }
  }
}

}  // namespace ops

Value binary(ops::Binary::Function function, Value a, Value b) {
  return emit(ops::Binary{function}, {a, b});
}

Value compare(ops::Compare::Relation relation, Value a, Value b) {
  return emit(ops::Compare{relation}, {a, b});
}

Value select(Value condition, Value if_true, Value if_false) {
  return emit(ops::Select{}, {condition, if_true, if_false});
}

Value scalar_like(Value like, double real) {
  const Element& element = like.element();
  const double stored = element.is_quantized() ? Quantizer(element)(real / element.scale()) : real;
  return like.graph().add_constant(Tensor::from_reals({element, {}}, {&stored, 1}));
}

}  // namespace twite
