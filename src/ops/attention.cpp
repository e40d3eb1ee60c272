#include "twite/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "base/portable_math.h"
#include "base/scratch.h"
#include "ops/products.h"

namespace twite::ops {

void Attention::describe(Attributes& attributes) const {
  attributes("scale", scale, 1)("query_heads_first", query_heads_first, false);
  attributes("key_heads_first", key_heads_first, false)("zero_if_nan", zero_if_nan, false);
  attributes("bias_hides", bias_hides, false);
}

Type Attention::infer(Types in) const {
  for (const Type& type : in) {
    require(is_float(type.dtype()) && type.element == in[0].element, "it cannot take {} with {}",
            type.element, in[0].element);
  }
  for (const Type& type : in.first(3)) require(type.rank() == 4, "{} must have four axes", type);
  const Shape q = in[0].shape.picked(query_order());
  const Shape k = in[1].shape.picked(key_order());
  require(k == q.with(2, k[2]) && k[2] > 0 && in[2].shape.with(3, k[3]) == in[1].shape,
          "queries {}, keys {} and values {} do not fit together", in[0].shape, in[1].shape,
          in[2].shape);
  const Shape scores = q.with(3, k[2]);
  require(in.size() == 3 || broadcast_shapes(in[3].shape, scores) == scores,
          "a bias of {} does not fit scores of {}", in.back().shape, scores);
  return in[0].with_shape(in[0].shape.with(3, in[2].shape[3]));
}

int64_t Attention::multiply_adds(Types in, const Type& result) const {
  return checked_mul(in[0].elements() + result.elements(), in[1].shape.picked(key_order())[2]);
}

void Attention::reference(Inputs in, Outputs out) const {
  const Shape keys = in[1].shape().picked(key_order());
  const Shape shape = in[0].shape().picked(query_order()).with(3, keys[2]);
  const Scratch<double> query(keys[3]);
  const Scratch<double> key(keys[3]);
  const Scratch<double> scores(keys[2]);
  const Scratch<double> value(out[0].shape()[3]);
  const Scratch<double> result(out[0].shape()[3]);
  for (int64_t i = 0; i < shape.slice(0, 3).product(); ++i) {
    const int64_t s = i % shape[2], h = i / shape[2] % shape[1], b = i / shape[2] / shape[1];
    const auto row = [&](const Dims& strides, int64_t position) {
      return Run{b * strides[0] + h * strides[1] + position * strides[2], strides[3]};
    };
    load(in[0], row(strides_of(in[0].shape()).picked(query_order()), s), query);
    std::fill(scores.begin(), scores.end(), 0.0);
    if (in.size() > 3) load(in[3], row(broadcast_strides(in[3].shape(), shape), s), scores);
    const Dims key_strides = strides_of(in[1].shape()).picked(key_order());
    for (int64_t t = 0; t < keys[2]; ++t) {
      if (bias_hides && scores[t] != 0) continue;
      load(in[1], row(key_strides, t), key);
      scores[t] += scale * dot(query.data(), key.data(), keys[3]);
    }

    const double largest = *std::max_element(scores.begin(), scores.end());
    const Dims value_strides = strides_of(in[2].shape()).picked(key_order());
    double sum = 0;
    std::fill(result.begin(), result.end(), 0.0);
    for (int64_t t = 0; t < keys[2]; ++t) {
      const double weight = portable::exp(scores[t] - largest);
      sum += weight;
      load(in[2], row(value_strides, t), value);
      for (size_t e = 0; e < value.size(); ++e) result[e] += weight * value[e];
    }
    for (double& x : result) x = zero_if_nan && std::isnan(sum) ? 0 : x / sum;
    store(result, out[0], row(strides_of(out[0].shape()).picked(query_order()), s));
  }
}

}  // namespace twite::ops
