#include "ops/layers/attend.h"

#include <cmath>

#include "ops/builders.h"

namespace twite {
namespace {

using Relation = ops::Compare::Relation;

Value per_sample(Value integers) { return reshape(cast(integers, DType::kI64), {-1, 1, 1, 1}); }

// Which keys each query may see. Null if all.
Value visible_keys(Graph& graph, int64_t queries, int64_t keys, const AttentionOptions& options) {
  Value visible = options.mask && options.mask.dtype() == DType::kBool ? options.mask : Value();
  const auto restrict_to = [&](Value allowed) {
    visible = visible ? binary(ops::Binary::Function::kAnd, visible, allowed) : allowed;
  };
  const Value key = iota(graph, keys, 3, 4);
  if (options.key_counts)
    restrict_to(compare(Relation::kLess, key, per_sample(options.key_counts)));

  const int64_t left = options.left_window;
  const int64_t right = options.causal ? 0 : options.right_window;
  if (left < 0 && right < 0) return visible;
  const Value first =
      options.first_position ? per_sample(options.first_position)
      : options.past_key     ? scalar_like(key, static_cast<double>(options.past_key.dim(2)))
      : options.key_counts   ? per_sample(options.key_counts) - static_cast<double>(queries)
                             : scalar_like(key, 0);
  const Value ahead = key - (iota(graph, queries, 2, 4) + first);
  if (left >= 0) restrict_to(compare(Relation::kGreaterEqual, ahead, -static_cast<double>(left)));
  if (right >= 0) restrict_to(compare(Relation::kLessEqual, ahead, static_cast<double>(right)));
  return visible;
}

// All masks as one term to add to the scores. Null if there is none.
Value bias_for(Value scores, const AttentionOptions& options) {
  const bool adds = options.mask && options.mask.dtype() != DType::kBool;
  const Value added = adds ? cast(options.mask, scores.dtype()) : Value();
  const Value visible = visible_keys(scores.graph(), scores.dim(2), scores.dim(3), options);
  if (!visible) return added;
  return select(visible, adds ? added : scalar_like(scores, 0),
                scalar_like(scores, -Clamp::kInfinity));
}

// Which queries see no key, so that their softmax is NaN. Null if none can.
Value blind_queries(Value bias) {
  const Value best = bias.rank() == 0 ? bias : reduce(ops::Reduce::Function::kMax, bias, {-1});
  const Value blind = compare(Relation::kEqual, best, -Clamp::kInfinity);
  if (!blind.constant()) return blind;
  const std::vector<int64_t> flags = known_integers(blind);
  return std::count(flags.begin(), flags.end(), 1) > 0 ? blind : Value();
}

// [B, H, S, K] times [B, G, K, N]. Heads that share a matrix are stacked into one product.
Value grouped_product(Value rows, Value matrices, bool transposed) {
  const int64_t groups = matrices.dim(1);
  require(groups > 0 && rows.dim(1) % groups == 0, "{} heads do not form {} groups", rows.dim(1),
          groups);
  const Shape stacked = {rows.dim(0), groups, rows.dim(1) / groups * rows.dim(2), rows.dim(3)};
  const Value product =
      emit(ops::MatMul{.transpose_b = transposed}, {reshape(rows, stacked), matrices});
  return reshape(product, rows.shape().with(3, product.dim(3)));
}

}  // namespace

Value split_heads(Value x, int64_t heads) {
  require(x.rank() == 3 && heads > 0 && x.dim(2) % heads == 0, "{} does not split into {} heads",
          x.shape(), heads);
  return move_axis(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 2, 1);
}

Value merge_heads(Value x) {
  return reshape(move_axis(x, 1, 2), {x.dim(0), x.dim(2), checked_mul(x.dim(1), x.dim(3))});
}

Attended attend(Value query, Value key, Value value, const AttentionOptions& options) {
  require(query.rank() == 4 && key.rank() == 4 && value.rank() == 4,
          "queries {}, keys {} and values {} must have four axes", query.shape(), key.shape(),
          value.shape());
  if (options.past_key || options.past_value) {
    key = concat({options.past_key, key}, 2);
    value = concat({options.past_value, value}, 2);
  }
  const Value products = grouped_product(widen(query), widen(key), true);
  const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.dim(3))));
  const Value scaled = scale == 1 ? products : products * scale;
  const Value capped =
      options.softcap > 0 ? tanh(scaled / options.softcap) * options.softcap : scaled;
  const Value bias = bias_for(capped, options);
  const Value masked = bias ? capped + bias : capped;
  require(masked.shape() == capped.shape(), "the mask does not fit scores {}", capped.shape());
  const auto edited = [](Value x, const auto& edit) { return edit ? edit(x) : x; };
  const Value softmax = emit(ops::Softmax{.axis = 3}, {edited(masked, options.edit_scores)});
  const Value weights = edited(softmax, options.edit_probabilities);
  const Value result = grouped_product(weights, cast(value, weights.dtype()), false);

  const Value blind = bias ? blind_queries(bias) : Value();
  const auto narrow = [&](Value x) { return cast(x, query.dtype()); };
  const auto seen = [&](Value x) {
    return narrow(blind ? select(blind, scalar_like(x, 0), x) : x);
  };
  return {seen(result), key, value, narrow(scaled), narrow(capped), narrow(masked), seen(weights)};
}

Value rotary_embedding(Value x, Value cosines, Value sines, bool interleaved) {
  const int64_t pairs = cosines.dim(-1);
  const int64_t rest = x.dim(-1) - 2 * pairs;
  require(rest >= 0, "{} angles are too many for {} elements", pairs, x.dim(-1));
  const Value wide = widen(x);
  const int64_t step = interleaved ? 2 : 1;
  const Value a = slice(wide, -1, 0, pairs, step);
  const Value b = slice(wide, -1, interleaved ? 1 : pairs, pairs, step);
  const Value c = cast(cosines, wide.dtype());
  const Value s = cast(sines, wide.dtype());
  std::vector<Value> parts = {a * c - b * s, a * s + b * c};
  if (interleaved) {
    const Value zipped = concat({unsqueeze(parts[0], {-1}), unsqueeze(parts[1], {-1})}, -1);
    parts = {reshape(zipped, x.shape().with(x.rank() - 1, 2 * pairs))};
  }
  if (rest > 0) parts.push_back(slice(wide, -1, 2 * pairs, rest));
  return cast(concat(std::move(parts), -1), x.dtype());
}

}  // namespace twite
