// Recognises attention that is written as two matrix products around a softmax.
#include "twite/ops/attention.h"

#include <algorithm>

#include "passes/axes.h"
#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

constexpr int64_t kMinQueries = 8;       // Fewer are matrix-vector products, best left as they are.
constexpr int64_t kMaxLoaded = 1 << 18;  // Elements of a bias that are worth looking at.
constexpr double kMasked = -1e30;        // A score below this is a mask's.

bool is_plain_product(const Node& node) {
  const auto* op = node.as<MatMul>();
  return op && op->clamp == Clamp() && !node.operand(2) && is_f32(node.operand(0)) &&
         is_f32(node.operand(1));
}

bool is_plain_softmax(const Node& node) {
  const auto* op = node.as<Softmax>();
  return op && op->axis == node.result().rank() - 1 && !op->log && op->beta == 1;
}

// Whether the heads were split off by a transpose, which the opposite one would cancel.
bool comes_transposed(Value x) {
  while (made_by<Reshape>(x) || made_by<Slice>(x)) x = x.producer()->operand(0);
  return made_by<Transpose>(x) != nullptr;
}

bool is_zero(Value x) {
  if (!x.constant() || x.type().elements() > kMaxLoaded) return false;
  const std::vector<double> reals = to_reals(x.constant()->load());
  return std::all_of(reals.begin(), reals.end(), [](double real) { return real == 0; });
}

// The operands are [..., positions, features], but for keys that `scoring` takes transposed.
Value attend(Match& m, Attention op, const MatMul& scoring, Value queries, Value keys, Value values,
             Value bias) {
  const int rank = m.root().rank();
  const Shape batch = m.root().shape().slice(0, rank - 2);
  if (rank > 4 || queries.dim(-2) != m.root().dim(-2) || m.root().dim(-2) < kMinQueries) {
    return m.decline("there are too many axes or too few queries");
  }
  for (const Value x : {queries, keys, values}) {
    if (x.rank() != rank || x.shape().slice(0, rank - 2) != batch || x.type().elements() == 0) {
      return m.decline("an operand is empty or broadcast");
    }
  }
  const bool values_turned = m.op<MatMul>().transpose_b;
  if (keys.dim(scoring.transpose_b ? -2 : -1) != values.dim(values_turned ? -1 : -2)) {
    return m.decline("the scores are broadcast");
  }
  op.query_heads_first = rank < 4 || !comes_transposed(queries);
  op.key_heads_first = rank < 4 || !comes_transposed(values);
  const auto arranged = [](Value x, bool turned, const Dims& order) {
    x = reshape(x, with_rank(x.shape(), 4));
    return transpose(x, turned ? Dims{0, 1, 3, 2}.picked(order) : order);
  };
  const Value result = emit(op, {arranged(queries, false, op.query_order()),
                                 arranged(keys, !scoring.transpose_b, op.key_order()),
                                 arranged(values, values_turned, op.key_order()),
                                 bias && !is_zero(bias) ? bias : Value()});
  return reshape(transpose(result, op.query_order()), m.root().shape());
}

}  // namespace

Rules attention_rules() {
  const auto number = [] {
    return Pattern::constant().where([](Value v) { return scalar_of(v).has_value(); });
  };
  const Pattern queries, keys, values, bias, hidden, seen;
  const Pattern query_scale = number(), key_scale = number(), scale = number();
  const Pattern fill = number().where([](Value v) { return *scalar_of(v) < kMasked; });
  const Pattern products =
      Pattern::node(is_plain_product, {queries * query_scale | queries, keys * key_scale | keys});
  const Pattern scores = products * scale | products;
  const Pattern masked =
      scores | (scores + bias) | op<Select>(hidden, fill, scores) | op<Select>(seen, scores, fill);
  const Pattern softmax = Pattern::node(is_plain_softmax, {masked});
  const Pattern guarded =
      op<Select>(compare(Compare::Relation::kNotEqual, softmax, softmax), Pattern(0), softmax);

  return {rule("fuse-attention", Pattern::node(is_plain_product, {softmax | guarded, values}),
               [=](Match& m) {
                 Attention op{.zero_if_nan = static_cast<bool>(m[guarded]),
                              .bias_hides = m[hidden] || m[seen]};
                 for (const Value factor : {m[query_scale], m[key_scale], m[scale]}) {
                   if (factor) op.scale *= static_cast<float>(*scalar_of(factor));
                 }
                 Value term = m[bias];
                 if (m[hidden]) term = select(m[hidden], m[fill], scalar_like(m[fill], 0));
                 if (m[seen]) term = select(m[seen], scalar_like(m[fill], 0), m[fill]);
                 return attend(m, op, m.op<MatMul>(products), m[queries], m[keys], m[values], term);
               })};
}

}  // namespace twite::passes
