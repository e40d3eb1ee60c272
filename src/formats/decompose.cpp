#include "formats/decompose.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "base/portable_math.h"
#include "ops/arithmetic.h"
#include "ops/builders.h"
#include "ops/layers/normalizations.h"
#include "ops/mul_arithmetic.h"

namespace twite {
namespace {

using List = std::vector<Value>;
using Relation = ops::Compare::Relation;
using Fn1 = ops::Unary::Function;
using Fn2 = ops::Binary::Function;

constexpr int64_t kMaxUnsplitTransform = 64;  // Longer ones are split, if their length has factors.
constexpr int64_t kMaxPrimeTransform = 2048;  // Its matrix takes 64 MiB.

Value times(Value x, double factor) { return factor == 1 ? x : x * factor; }

List recipe(const ops::Attention& op, Values in) {
  const auto keyed = [&](Value x) { return transpose(x, op.key_order()); };
  const Value queries = times(transpose(in[0], op.query_order()), op.scale);
  Value scores = emit(ops::MatMul{.transpose_b = true}, {queries, keyed(in[1])});
  if (in.size() > 3) {
    scores =
        op.bias_hides ? select(compare(Relation::kEqual, in[3], 0), scores, in[3]) : scores + in[3];
  }
  const Value weights = emit(ops::Softmax{.axis = 3}, {scores});
  Value result = matmul(weights, keyed(in[2]));
  if (op.zero_if_nan) {
    const Value first = slice(weights, 3, 0, 1);
    result = select(compare(Relation::kEqual, first, first), result, scalar_like(result, 0));
  }
  return {transpose(result, op.query_order())};
}

List recipe(const ops::Normalize& op, Values in) {
  const auto spread = [&](Value v) { return reshape(widen(v), op.channels(in[0].shape())); };
  Value y = standardize(in[0], Dims::range(op.first, op.last), op.epsilon, op.centred).result;
  if (in.size() > 1) y = y * spread(in[1]);
  if (in.size() > 2) y = y + spread(in[2]);
  return {cast(y, in[0].dtype())};
}

// Given a function of their own, even the usual one, the builders write out each step.
List recipe(const ops::Lstm& op, Values in) {
  const RecurrentResult result = lstm({in[0], in[1], in[2], op.reverse}, in[3],
                                      {.gate = sigmoid, .cell_clamp = op.cell_clamp});
  return {result.hiddens, result.last[1]};
}

List recipe(const ops::Gru& op, Values in) {
  return {gru({in[0], in[1], in[2], op.reverse}, in[3], {.gate = sigmoid}).hiddens};
}

// exp(turn * row * column * i), as [rows, columns, 2].
Value roots_of_unity(Value like, int64_t rows, int64_t columns, int64_t period, double sign) {
  const double turn = sign * 2 * std::numbers::pi / static_cast<double>(period);
  std::vector<double> parts;
  for (int64_t i = 0; i < rows * columns; ++i) {
    const double angle = turn * static_cast<double>(i / columns * (i % columns) % period);
    parts.insert(parts.end(), {portable::cos(angle), portable::sin(angle)});
  }
  return like.graph().add_constant(Tensor::from_reals({like.dtype(), {rows, columns, 2}}, parts));
}

Value times_i(Value pairs) { return concat({-slice(pairs, -1, 1, 1), slice(pairs, -1, 0, 1)}, -1); }

// A long transform is two short ones across each other, with a turn between (Cooley and Tukey).
List recipe(const ops::Fourier& op, Values in) {
  const Value x = in[0];
  const int64_t n = x.dim(-2);
  const int64_t signals = x.shape().slice(0, x.rank() - 2).product();
  const double sign = op.inverse ? 1 : -1;
  auto rows = static_cast<int64_t>(std::sqrt(n));
  while (rows > 1 && n % rows != 0) --rows;
  if (n > kMaxUnsplitTransform && rows > 1) {
    const Value first = fourier(reshape(x, {signals, rows, n / rows, 2}), {1}, op.inverse);
    const Value turned =
        emit(ops::ComplexMul{}, {first, roots_of_unity(x, rows, n / rows, n, sign)});
    return {reshape(transpose(emit(op, {turned}), {0, 2, 1, 3}), x.shape())};
  }
  if (n > kMaxPrimeTransform) {
    unsupported("its length has the prime factor {}, and the limit is {}", n, kMaxPrimeTransform);
  }
  Value roots = reshape(roots_of_unity(x, n, n, n, sign), {n, 1, n, 2});
  if (op.inverse) roots = roots / static_cast<double>(n);
  const Value matrix = reshape(concat({roots, times_i(roots)}, 1), {2 * n, 2 * n});
  return {reshape(dense(reshape(x, {signals, 2 * n}), transpose(matrix, {1, 0})), x.shape())};
}

List recipe(const ops::ComplexMul& op, Values in) {
  const bool packed = in[0].dtype() == DType::kC64;
  const auto pairs = [&](Value x) { return packed ? bitcast(x, DType::kF32) : widen(x); };
  const Value a = pairs(in[0]), b = pairs(in[1]);
  const Value product = slice(a, -1, 0, 1) * b + slice(a, -1, 1, 1) * times_i(b);
  if (packed) return {bitcast(activate(product, op.activation), DType::kC64)};
  return {activate(cast(product, in[0].dtype()), op.activation)};
}

Value quantized_product(const ops::Mul& op, Values in, const Element& result) {
  const Value stored = through_float(in, result.dtype(), [&](Values reals) {
    const Value steps = times(reals[0] * reals[1], op.scale) / result.scale();
    const Value size = unary(Fn1::kAbs, steps);
    const Value whole = unary(Fn1::kFloor, size);
    const Value rounded =
        select(compare(Relation::kGreaterEqual, size - whole, 0.5), whole + 1, whole);
    return clamp(
        unary(Fn1::kSign, steps) * rounded + result.zero_point(),
        {static_cast<float>(lowest(result.dtype())), static_cast<float>(highest(result.dtype()))});
  });
  return bitcast(stored, result);
}

Value integer_product(const ops::Mul& op, Values in, DType result) {
  const IntegerScaling scaling(op, result);
  if (scaling.shift > 61 || (in[0].dtype() == DType::kI32 && scaling.multiplier > 1)) {
    unsupported("a scale of {} needs more than 64 bits", op.scale);
  }
  Value x = times(cast(in[0], DType::kI64) * cast(in[1], DType::kI64), scaling.multiplier);
  const Value divisor = scalar_like(x, std::ldexp(1, scaling.shift));
  if (scaling.shift > 0 && op.rounding == Rounding::kZero) {
    x = x / divisor;
  } else if (scaling.shift > 0) {
    if (op.rounding == Rounding::kNearestEven) {
      x = x + binary(Fn2::kFloorMod, binary(Fn2::kFloorDiv, x, divisor), scalar_like(x, 2)) - 1;
    }
    x = binary(Fn2::kFloorDiv, x + divisor / 2, divisor);
  }
  return scaling.wraps ? cast(x, result) : saturating_cast(x, result);
}

List recipe(const ops::Mul& op, Values in) {
  const Element result = op.infer(std::array{in[0].type(), in[1].type()}).element;
  if (result.is_quantized()) return {quantized_product(op, in, result)};
  if (!is_float(result.dtype())) return {integer_product(op, in, result.dtype())};
  const Value product = times(widen(in[0]) * widen(in[1]), op.scale);
  return {activate(cast(product, result.dtype()), op.activation)};
}

List recipe(const ops::Lookup& /*op*/, Values in) {
  const DType dtype = in[0].dtype();
  const Value index = cast(bitcast(in[0], dtype), DType::kI32);
  return {gather(in[1], is_unsigned(dtype) ? index : index - static_cast<double>(lowest(dtype)))};
}

// Abramowitz and Stegun's formula 7.1.26, which is within 1.5e-7.
Value error_function(Value x) {
  const Value t = scalar_like(x, 1) / (unary(Fn1::kAbs, x) * 0.3275911 + 1);
  Value sum = t * 1.061405429;
  for (const double term : {-1.453152027, 1.421413741, -0.284496736, 0.254829592}) {
    sum = (sum + term) * t;
  }
  return unary(Fn1::kSign, x) * (1 - sum * exp(-(x * x)));
}

Value real_function(const ops::Unary& op, Value x) {
  const auto one = [&] { return scalar_like(x, 1); };
  const auto log = [](Value v) { return unary(Fn1::kLog, v); };
  const auto size = [&] { return unary(Fn1::kAbs, x); };
  const auto other_side = [&] { return sqrt((1 - x) * (x + 1)); };
  const auto below_zero = [&](Value y) { return select(compare(Relation::kLess, x, 0), y, x); };
  switch (op.function) {
      // clang-format off
    case Fn1::kReciprocal: return one() / x;
    case Fn1::kRsqrt: return one() / sqrt(x);
    case Fn1::kErf: return error_function(x);
    case Fn1::kTan: return unary(Fn1::kSin, x) / unary(Fn1::kCos, x);
    case Fn1::kAsin: return binary(Fn2::kAtan2, x, other_side());
    case Fn1::kAcos: return binary(Fn2::kAtan2, other_side(), x);
    case Fn1::kAtan: return binary(Fn2::kAtan2, x, broadcast(one(), x.shape()));
    case Fn1::kSinh: return tanh(x) * unary(Fn1::kCosh, x);
    case Fn1::kCosh: return (exp(x) + exp(-x)) * 0.5;
    case Fn1::kAsinh: return unary(Fn1::kSign, x) * log(size() + sqrt(x * x + 1));
    case Fn1::kAcosh: return log(x + sqrt(x - 1) * sqrt(x + 1));
    case Fn1::kAtanh: return log((x + 1) / (1 - x)) * 0.5;
    case Fn1::kSoftplus: return relu(x) + log(exp(-size()) + 1);
    case Fn1::kSwish: return x * sigmoid(x);
    case Fn1::kGelu: return x * 0.5 * (unary(Fn1::kErf, x / std::numbers::sqrt2) + 1);
    case Fn1::kGeluTanh:
      return x * 0.5 * (tanh((x * x * 0.044715 + 1) * x * std::sqrt(2 / std::numbers::pi)) + 1);
    case Fn1::kElu: return below_zero(times(exp(x) - 1, op.alpha));
    case Fn1::kLeakyRelu: return below_zero(x * op.alpha);
    case Fn1::kHardSigmoid: return clamp(x * op.alpha + op.beta, {0, 1});
    case Fn1::kHardSwish: return x * unary(Fn1::kHardSigmoid, x, 1.0F / 6, 0.5F);
    default: return {};
      // clang-format on
  }
}

List recipe(const ops::Unary& op, Values in) {
  const Value y = is_float(in[0].dtype()) ? real_function(op, in[0]) : Value();
  return y ? List{y} : List();
}

template <class... Ops>
List first_recipe(const Op& op, Values in) {
  List results;
  ((op.as<Ops>() ? void(results = recipe(*op.as<Ops>(), in)) : void()), ...);
  return results;
}

}  // namespace

std::vector<Value> decompose(const Op& op, Values operands) {
  return first_recipe<ops::Attention, ops::Normalize, ops::Lstm, ops::Gru, ops::Fourier, ops::Mul,
                      ops::ComplexMul, ops::Lookup, ops::Unary>(op, operands);
}

void decompose(Graph& graph, const std::function<bool(const Node&)>& lacking) {
  for (bool changed = true; std::exchange(changed, false); graph.erase_unused()) {
    for (Node& node : graph.nodes()) {
      if (!node.is_static() || !lacking(node)) continue;
      const Graph::Scope scope(graph, node);
      try {
        for (size_t i = 0; const Value result : decompose(node.op(), node.operands())) {
          graph.replace(node.result(i++), result);
          changed = true;
        }
      } catch (const Error&) {
        rethrow_within(to_string(node));
      }
    }
  }
}

}  // namespace twite
