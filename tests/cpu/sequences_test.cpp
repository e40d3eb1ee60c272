// Attention, normalisation, recurrent layers, transforms and indexing against the reference.
#include <cmath>

#include "cpu/trial.h"
#include "twite/ops/attention.h"
#include "twite/ops/normalize.h"

namespace twite::testing {
namespace {

using enum DType;

Value operand(Trial& t, const Shape& shape, double limit = 1) {
  const Tensor tensor = t.tensor({kF32, shape}, -limit, limit);
  return t.chance(0.7) ? t.graph->add_constant(tensor) : t.input(tensor);
}

TEST(CpuSequences, Recurrent) {
  for_each_trial(60, [](Trial& t) {
    const bool is_lstm = t.chance(0.5);
    const int64_t width = t.large ? t.integer(220, 240) : t.channels(), batch = t.integer(1, 9);
    const int64_t gates = (is_lstm ? 4 : 3) * width;
    const double limit = t.pick({1, 4, 30});
    const Value projected =
        t.input(t.tensor({kF32, {t.integer(1, 4), batch, gates}}, -limit, limit));
    const Value weights = operand(t, {gates, width}, 1 / std::sqrt(width));
    const Value hidden = operand(t, {batch, width});
    if (!is_lstm) {
      return t.expect(
          emit(ops::Gru{t.chance(0.5)}, {projected, weights, hidden, operand(t, {gates})}), "gru");
    }
    const ops::Lstm op{t.chance(0.5), t.chance(0.5) ? Clamp{-0.5F, 1} : Clamp{}};
    t.expect(t.pick({0, 1})
                 ? t.graph->add(op, {projected, weights, hidden, operand(t, {batch, width})})[0]
                 : t.graph->add(op, {projected, weights, hidden, hidden})[1],
             "lstm");
  });
}

TEST(CpuSequences, Normalize) {
  for_each_trial(80, [](Trial& t) {
    const Shape shape = t.shape(static_cast<int>(t.integer(1, 4)));
    const auto first = static_cast<int>(t.integer(0, shape.size() - 1));
    const ops::Normalize op{first, static_cast<int>(t.integer(first + 1, shape.size())), 0.01F,
                            t.chance(0.7)};
    std::vector<Value> operands = {t.input(t.tensor({kF32, shape}, -1, 3))};
    for (int64_t i = t.integer(0, 2); i > 0; --i) {
      operands.push_back(operand(t, {op.channels(shape).product()}));
    }
    t.expect(emit(op, operands), "normalize");
  });
}

TEST(CpuSequences, Attention) {
  for_each_trial(80, [](Trial& t) {
    const ops::Attention op{t.pick({0.2F, -1.0F}), t.chance(0.5), t.chance(0.5), t.chance(0.5),
                            t.chance(0.5)};
    const int64_t batch = t.integer(1, 2), heads = t.integer(1, 3), depth = t.integer(1, 40);
    const int64_t queries = t.integer(1, 40) + (t.large ? 40 : 0), keys = t.integer(1, 40);
    const auto rows = [&](int64_t count, int64_t width, const Dims& order) {
      return t.input(kF32, Shape{batch, heads, count, width}.picked(order));
    };
    std::vector<Value> operands = {rows(queries, depth, op.query_order()),
                                   rows(keys, depth, op.key_order()),
                                   rows(keys, t.channels(), op.key_order())};
    if (t.chance(0.7)) {
      Shape shape = Shape{batch, heads, queries, keys}.slice(static_cast<int>(t.integer(0, 2)));
      for (int64_t& size : shape) size = t.chance(0.7) ? size : 1;
      const Tensor bias = t.tensor({kF32, shape}, -3, 3);
      for (float& x : bias.as<float>()) x = t.chance(0.5) ? 0 : x;
      for (float& x : bias.as<float>()) x = op.zero_if_nan && t.chance(0.3) ? -INFINITY : x;
      operands.push_back(t.input(bias));
    }
    t.expect(emit(op, operands), "attention");
  });
}

TEST(CpuSequences, Fourier) {
  for_each_trial(40, [](Trial& t) {
    const Shape shape = {t.integer(1, 40), t.large ? 512 : t.channels(), 2};
    t.expect(emit(ops::Fourier{t.chance(0.5)}, {t.input(kF32, shape)}), "fourier");
  });
}

Tensor indices(Trial& t, const Shape& shape, const Dims& sizes) {
  std::vector<int64_t> values;
  for (int64_t i = 0; i < shape.product(); ++i) {
    values.push_back(t.integer(-sizes[i % sizes.size()], sizes[i % sizes.size()] - 1));
  }
  return Tensor::from_integers({t.pick({kI32, kI64}), shape}, values);
}

TEST(CpuSequences, GatherByInput) {
  for_each_trial(60, [](Trial& t) {
    const Shape shape = t.shape(3);
    const auto axis = static_cast<int>(t.integer(0, 2)),
               shared = static_cast<int>(t.integer(0, axis));
    const Tensor at = indices(t, shape.slice(0, shared).joined({t.integer(1, 20)}), {shape[axis]});
    t.expect(emit(ops::Gather{axis, shared}, {t.input(t.floats_or_bytes(), shape), t.input(at)}),
             "gather", 0);
  });
}

TEST(CpuSequences, GatherReportsABadIndex) {
  Trial t(0);
  const Value at = t.input(Tensor::from_integers({kI64, {2}}, std::vector<int64_t>{1, 5}));
  t.graph->add_output(emit(ops::Gather{}, {t.constant(kF32, {5, 3}), at}));
  EXPECT_THAT([&] { run(t.graph, t.inputs, {}); }, fails_with("index 5 is out of range"));
}

TEST(CpuSequences, ScatterByConstant) {
  for_each_trial(40, [](Trial& t) {
    const Value data = t.input(t.floats_or_bytes(), t.shape(3));
    const auto depth = static_cast<int>(t.integer(1, 3));
    const int64_t count = t.integer(1, 12);
    const Value at =
        t.graph->add_constant(indices(t, {count, depth}, data.shape().slice(0, depth)));
    const Value updates = t.input(data.element(), Shape{count}.joined(data.shape().slice(depth)));
    // A computed operand is updated in place.
    const Value target = t.chance(0.5) ? data : slice(concat({data, data}, 0), 0, 1, data.dim(0));
    t.expect(emit(ops::Scatter{}, {target, at, updates}), "scatter", 0);
  });
}

}  // namespace
}  // namespace twite::testing
