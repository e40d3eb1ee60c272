#include "twite/ops/unary.h"

#include <cmath>
#include <numbers>

#include "base/portable_math.h"
#include "ops/checks.h"
#include "ops/quantized.h"
#include "ops/rows.h"

namespace twite {
namespace ops {
namespace {

namespace math = portable;
using Function = Unary::Function;

constexpr auto kNames = std::to_array<std::string_view>(
    {"abs",   "neg",        "sign",      "clamp", "not",        "floor",        "ceil",
     "round", "reciprocal", "sqrt",      "rsqrt", "exp",        "log",          "erf",
     "sin",   "cos",        "tan",       "asin",  "acos",       "atan",         "sinh",
     "cosh",  "tanh",       "asinh",     "acosh", "atanh",      "sigmoid",      "softplus",
     "swish", "gelu",       "gelu_tanh", "elu",   "leaky_relu", "hard_sigmoid", "hard_swish"});
static_assert(kNames.size() == static_cast<size_t>(Function::kHardSwish) + 1);

double asinh(double x) {
  const double a = std::abs(x);
  const double magnitude = a > 1e9 ? math::log(a) + std::numbers::ln2
                                   : math::log1p(a + a * a / (1 + std::sqrt(1 + a * a)));
  return std::copysign(magnitude, x);
}

double gelu_tanh(double x) {
  constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * math::sigmoid(2 * kSqrtTwoOverPi * (x + 0.044715 * x * x * x));
}

int64_t apply_to_integer(const Unary& op, DType dtype, int64_t x) {
  const bool negative = x < 0 && !is_unsigned(dtype);
  switch (op.function) {
    case Function::kAbs:
      return negative ? times(x, int64_t{-1}) : x;
    case Function::kNeg:
      return times(x, int64_t{-1});
    case Function::kSign:
      return negative ? -1 : static_cast<int64_t>(x != 0);
    case Function::kNot:
      return dtype == DType::kBool ? 1 - x : ~x;
    default: {
      const double real =
          negative ? static_cast<double>(x) : static_cast<double>(static_cast<uint64_t>(x));
      const double limited = op(real);
      if (limited == real) return x;
      return static_cast<int64_t>(std::clamp(limited, static_cast<double>(lowest(dtype)),
                                             std::min<double>(highest(dtype), 0x1p62)));
    }
  }
}

}  // namespace

std::string_view to_string(Function function) { return kNames.at(static_cast<size_t>(function)); }

double Unary::operator()(double x) const {
  constexpr Clamp kUnit{0, 1};
  using enum Function;
  switch (function) {
      // clang-format off
    case kAbs: return std::abs(x);
    case kNeg: return -x;
    case kSign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case kClamp: return Clamp{alpha, beta}(x);
    case kNot: return x == 0 ? 1 : 0;
    case kFloor: return std::floor(x);
    case kCeil: return std::ceil(x);
    case kRound: return std::nearbyint(x);
    case kReciprocal: return 1 / x;
    case kSqrt: return std::sqrt(x);
    case kRsqrt: return 1 / std::sqrt(x);
    case kExp: return math::exp(x);
    case kLog: return math::log(x);
    case kErf: return math::erf(x);
    case kSin: return math::sin(x);
    case kCos: return math::cos(x);
    case kTan: return math::sin(x) / math::cos(x);
    case kAsin: return math::atan2(x, std::sqrt((1 - x) * (1 + x)));
    case kAcos: return math::atan2(std::sqrt((1 - x) * (1 + x)), x);
    case kAtan: return math::atan2(x, 1);
    case kSinh: return (math::expm1(x) - math::expm1(-x)) / 2;
    case kCosh: return (math::exp(x) + math::exp(-x)) / 2;
    case kTanh: return math::tanh(x);
    case kAsinh: return asinh(x);
    case kAcosh: return asinh(std::sqrt(x - 1) * std::sqrt(x + 1));
    case kAtanh: return (math::log1p(x) - math::log1p(-x)) / 2;
    case kSigmoid: return math::sigmoid(x);
    case kSoftplus: return std::max(x, 0.0) + math::log1p(math::exp(-std::abs(x)));
    case kSwish: return x * math::sigmoid(x);
    case kGelu: return x * (1 + math::erf(x / std::numbers::sqrt2)) / 2;
    case kGeluTanh: return gelu_tanh(x);
    case kElu: return x < 0 ? alpha * math::expm1(x) : x;
    case kLeakyRelu: return x < 0 ? alpha * x : x;
    case kHardSigmoid: return kUnit(alpha * x + beta);
    case kHardSwish: return x * kUnit(x / 6 + 0.5);
      // clang-format on
  }
  return x;
}

void Unary::describe(Attributes& attributes) const {
  attributes("function", function)("alpha", alpha, 0)("beta", beta, 0)("output", output);
}

Type Unary::infer(Types in) const {
  const Element& element = in[0].element;
  if (function == Function::kNot) {
    require(element == DType::kBool || (is_integer(element.dtype()) && !element.is_quantized()),
            "it needs bools or integers, not {}", element);
  } else {
    require_number(element, function < Function::kNot);
  }
  return in[0].with_element(requantized(element, output));
}

void Unary::reference(Inputs in, Outputs out) const {
  const Element& from = in[0].type.element;
  const Element& to = out[0].type.element;
  if (from.is_quantized()) {
    const Quantizer quantizer(to);
    map_elements<double, 1>(in, out[0], [&](double x) {
      return quantizer((*this)((x - from.zero_point()) * from.scale()) / to.scale());
    });
  } else if (is_float(from.dtype())) {
    map_elements<double, 1>(in, out[0], *this);
  } else {
    map_elements<int64_t, 1>(in, out[0],
                             [&](int64_t x) { return apply_to_integer(*this, from.dtype(), x); });
  }
}

Type Lookup::infer(Types in) const {
  const DType dtype = in[0].dtype();
  require(is_integer(dtype) && size_of(dtype) <= 2, "{} cannot index a table", dtype);
  require(in[1].shape == Shape{highest(dtype) - lowest(dtype) + 1} && !in[1].element.per_axis(),
          "{} is no table for {}", in[1], dtype);
  return in[0].with_element(in[1].element);
}

void Lookup::reference(Inputs in, Outputs out) const {
  const size_t size = size_of(out[0].dtype());
  const int64_t first = lowest(in[0].dtype());
  const std::byte* table = in[1].bytes().data();
  std::byte* target = out[0].bytes().data();
  std::array<int64_t, Rows::kChunk> keys;
  for (Rows rows(in[0].shape(), {}); rows; ++rows) {
    const std::span run(keys.data(), rows.length());
    load(in[0], {rows.position()}, run);
    for (const int64_t key : run) target = std::copy_n(table + (key - first) * size, size, target);
  }
}

}  // namespace ops

Value unary(ops::Unary::Function function, Value x, float alpha, float beta) {
  return emit(ops::Unary{function, alpha, beta}, {x});
}

Value clamp(Value x, Clamp limits) {
  return limits == Clamp{} ? x : unary(ops::Unary::Function::kClamp, x, limits.min, limits.max);
}

}  // namespace twite
