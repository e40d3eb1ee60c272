// Element-wise functions: arithmetic, comparison and logic.
#include "ops/arithmetic.h"

#include "library/catalogue/layers.h"
#include "library/catalogue/numbers.h"
#include "twite/ops/binary.h"
#include "twite/ops/unary.h"

namespace twite::catalogue {
namespace {

template <class Function>
struct Row {
  std::string_view name, summary;
  Function function;
};

using Binary = ops::Binary::Function;
using Unary = ops::Unary::Function;
using Relation = ops::Compare::Relation;

constexpr Row<Binary> kSums[] = {
    {"add", "a + b. Plain integers saturate or wrap; quantized ones always saturate.",
     Binary::kAdd},
    {"sub", "a - b. Plain integers saturate or wrap; quantized ones always saturate.",
     Binary::kSub},
};

constexpr Row<Binary> kBinary[] = {
    {"div", "a / b. Integers round towards zero.", Binary::kDiv},
    {"floor_div", "a / b, rounded down.", Binary::kFloorDiv},
    {"mod", "The remainder of floor_div, which has the sign of b.", Binary::kFloorMod},
    {"minimum", "The smaller of a and b, or NaN if either is.", Binary::kMin},
    {"maximum", "The larger of a and b, or NaN if either is.", Binary::kMax},
    {"pow", "a to the power of b.", Binary::kPow},
};

constexpr Row<Binary> kBitwise[] = {
    {"bitwise_and", "a & b.", Binary::kAnd},
    {"bitwise_or", "a | b.", Binary::kOr},
    {"bitwise_xor", "a ^ b.", Binary::kXor},
};

constexpr Row<Binary> kLogical[] = {
    {"logical_and", "Whether neither a nor b is zero.", Binary::kAnd},
    {"logical_or", "Whether a or b is not zero.", Binary::kOr},
    {"logical_xor", "Whether just one of a and b is zero.", Binary::kXor},
};

constexpr Row<Relation> kRelations[] = {
    {"equal", "a == b.", Relation::kEqual},
    {"not_equal", "a != b.", Relation::kNotEqual},
    {"less", "a < b.", Relation::kLess},
    {"less_equal", "a <= b.", Relation::kLessEqual},
    {"greater", "a > b.", Relation::kGreater},
    {"greater_equal", "a >= b.", Relation::kGreaterEqual},
};

constexpr Row<Unary> kUnary[] = {
    {"abs", "The magnitude of x.", Unary::kAbs},
    {"neg", "-x.", Unary::kNeg},
    {"sign", "-1, 0 or 1.", Unary::kSign},
    {"floor", "x, rounded down.", Unary::kFloor},
    {"ceil", "x, rounded up.", Unary::kCeil},
    {"round", "The nearest whole number, with ties to even.", Unary::kRound},
    {"sqrt", "The square root.", Unary::kSqrt},
    {"rsqrt", "1 / sqrt(x).", Unary::kRsqrt},
    {"exp", "e to the power of x.", Unary::kExp},
    {"log", "The natural logarithm.", Unary::kLog},
    {"erf", "The error function.", Unary::kErf},
    {"sin", "The sine.", Unary::kSin},
    {"cos", "The cosine.", Unary::kCos},
};

Value apply(Binary function, Call call) {
  return emit(ops::Binary{function, {}, call.element("dtype")}, {call[0], call[1]});
}

Value sum(Binary function, Call call) {
  const bool wraps = call.choice<bool>("overflow"), is_quantized = call[0].element().is_quantized();
  require(!wraps || !is_quantized, "quantized numbers cannot wrap");
  const Value plain = apply(function, call);  // It also checks the operands.
  if (wraps || is_quantized || !is_integer(plain.dtype())) return plain;
  return (function == Binary::kAdd ? saturating_add : saturating_sub)(call[0], call[1]);
}

Value truth(Value x) {
  return x.dtype() == DType::kBool ? x : compare(Relation::kNotEqual, x, scalar_like(x, 0));
}

std::vector<Value> add_mul_add(Call call) {
  const Clamp limits = clamp_of(call);
  std::vector<Value> results = {
      in_reals(call, [&](Values in) { return clamp((in[0] + in[1]) * in[2] + in[3], limits); })};
  require(call.flag("with_sum") || !call.has("sum_dtype"), "sum_dtype needs with_sum");
  if (call.flag("with_sum")) {
    const ops::Binary add{Binary::kAdd, {}, call.element("sum_dtype")};
    results.push_back(emit(add, {call[0], call[1]}));
  }
  return results;
}

}  // namespace

void add_arithmetic(Catalogue& catalogue) {
  const Parameter dtype = element("dtype", kOpen);
  catalogue.add("prelu", "x, or x * slope where x is below zero.", "x slope", {dtype},
                [](Call call) { return apply(Binary::kPrelu, call); });
  for (const auto& row : kSums) {
    catalogue.add(row.name, row.summary, "a b", {dtype, choice("overflow", {"saturate", "wrap"})},
                  [&row](Call call) { return sum(row.function, call); });
  }
  for (const auto& row : kBinary) {
    catalogue.add(row.name, row.summary, "a b", {dtype},
                  [&row](Call call) { return apply(row.function, call); });
  }
  for (const auto& row : kBitwise) {
    catalogue.add(row.name, row.summary, "a b", {},
                  [&row](Call call) { return binary(row.function, call[0], call[1]); });
  }
  for (const auto& row : kLogical) {
    catalogue.add(row.name, row.summary, "a b", {}, [&row](Call call) {
      return binary(row.function, truth(call[0]), truth(call[1]));
    });
  }
  for (const auto& row : kRelations) {
    catalogue.add(row.name, row.summary, "a b", {},
                  [&row](Call call) { return compare(row.function, call[0], call[1]); });
  }
  for (const auto& row : kUnary) {
    catalogue.add(row.name, row.summary, "x", {dtype}, [&row](Call call) {
      return emit(ops::Unary{.function = row.function, .output = call.element("dtype")}, {call[0]});
    });
  }
  catalogue.add("bitwise_not", "~x.", "x", {},
                [](Call call) { return unary(Unary::kNot, call[0]); });
  catalogue.add("logical_not", "Whether x is zero.", "x", {},
                [](Call call) { return unary(Unary::kNot, truth(call[0])); });
  catalogue.add("where", "a where the condition is not zero, and b elsewhere.", "condition a b", {},
                [](Call call) { return select(truth(call[0]), call[1], call[2]); });
  catalogue.add("squared_difference", "(a - b) * (a - b). Plain integers wrap.", "a b", {dtype},
                [](Call call) {
                  return in_reals(call, [](Values in) { return squared_difference(in[0], in[1]); });
                });
  catalogue.add("add_mul_add", "(a + b) * scale + shift, clamped; and a + b too if asked for.",
                "a b scale shift",
                {reals("clamp", kOpen), dtype, flag("with_sum"), element("sum_dtype", kOpen)},
                add_mul_add);
}

}  // namespace twite::catalogue
