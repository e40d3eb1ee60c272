// Identities of arithmetic, and the one spelling of each step that other rules expect.
#include <cmath>

#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

constexpr int64_t kMaxDivisors = 1 << 14;  // Larger constants are not worth loading.

// A reciprocal rounds, which a later floor() would magnify: 49 * (1 / 49) is below 1. So it must
// be exact, unless the dividend is a sum of products, whose last bits mean nothing anyway.
Value multiply_by_reciprocal(Match& m, Value dividend, Value divisor) {
  if (divisor.type().elements() > kMaxDivisors) return m.decline("the divisor is large");
  const bool may_round =
      made_by<Conv>(dividend) || made_by<TransposedConv>(dividend) || made_by<MatMul>(dividend);
  for (const double number : to_reals(divisor.constant()->load())) {
    int exponent = 0;
    if (!std::isnormal(1 / static_cast<float>(number))) return m.decline("it has no reciprocal");
    if (!may_round && std::abs(std::frexp(number, &exponent)) != 0.5) {
      return m.decline("the reciprocal would round");
    }
  }
  return dividend * unary(Unary::Function::kReciprocal, divisor);
}

// Whether casting from `from` to `to` changes neither a number nor how a later cast treats it.
bool widens(DType from, DType to) {
  if (from == DType::kBool) return is_integer(to) || is_float(to);
  if (size_of(to) <= size_of(from)) return false;
  if (is_float(from)) return is_float(to);
  return is_integer(from) && is_integer(to) && (is_unsigned(from) || !is_unsigned(to));
}

// A limit of NaN holds nothing back, but Clamp::then() would keep it in place of the next one.
Clamp limits_of(const Unary& op) {
  return {std::fmax(op.alpha, -Clamp::kInfinity), std::fmin(op.beta, Clamp::kInfinity)};
}

}  // namespace

Rules arithmetic_rules() {
  const Pattern x;
  const Pattern real = x.where(is_f32);
  const Pattern c = Pattern::constant();
  const Pattern limit = c.where([](Value v) { return scalar_of(v) && !std::isnan(*scalar_of(v)); });
  const Pattern inner_clamp = unary(Unary::Function::kClamp, real);
  const Pattern inner_cast = op<Cast>(x).shared();
  const Pattern inner_bitcast = op<Bitcast>(x).shared();
  const auto limit_of = [=](Match& m) { return static_cast<float>(*scalar_of(m[limit])); };

  return {
      rule("drop-identity", (x + 0) | (x - 0) | x * 1 | x / 1 | pow(x, 1) | -(-x).shared(),
           [=](Match& m) { return m[x]; }),
      rule("subtract-constant", real - c,
           [=](Match& m) {
             if (made_by<Dequantize>(m[c])) return m.decline("it may fold into integers as it is");
             return m[x] + -m[c];
           }),
      rule("divide-by-constant", real / c,
           [=](Match& m) { return multiply_by_reciprocal(m, m[x], m[c]); }),
      rule("square", pow(real, 2), [=](Match& m) { return m[x] * m[x]; }),
      rule("max-to-clamp", maximum(real, limit),
           [=](Match& m) { return clamp(m[x], {.min = limit_of(m)}); }),
      rule("min-to-clamp", minimum(real, limit),
           [=](Match& m) { return clamp(m[x], {.max = limit_of(m)}); }),
      rule("merge-clamps", unary(Unary::Function::kClamp, inner_clamp),
           [=](Match& m) {
             return clamp(m[x], limits_of(m.op<Unary>(inner_clamp)).then(limits_of(m.op<Unary>())));
           }),
      rule("merge-casts", op<Cast>(inner_cast),
           [=](Match& m) {
             if (!widens(m[x].dtype(), m[inner_cast].dtype())) {
               return m.decline("the first cast changes numbers");
             }
             return cast(m[x], m.root().dtype());
           }),
      exact_rule("merge-bitcasts", op<Bitcast>(inner_bitcast),
                 [=](Match& m) {
                   if (!is_elementwise(m.node()) || !is_elementwise(*m[inner_bitcast].producer())) {
                     return m.decline("the sizes of the elements differ");
                   }
                   return bitcast(m[x], m.root().element());
                 }),
  };
}

}  // namespace twite::passes
