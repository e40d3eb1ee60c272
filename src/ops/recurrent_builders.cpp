// Adds recurrent layers to a graph, as one operator or step by step.
#include <algorithm>

#include "twite/ops/binary.h"
#include "twite/ops/matmul.h"
#include "twite/ops/movement.h"
#include "twite/ops/recurrent.h"
#include "twite/ops/reduce.h"
#include "twite/ops/unary.h"

namespace twite {
namespace {

constexpr int64_t kMaxWrittenSteps = 10'000;
constexpr double kNormEpsilon = 1e-8;

using State = std::vector<Value>;  // The hidden state comes first.

int64_t steps_of(const Sequence& sequence) {
  require(sequence.projected.rank() == 3, "{} is no sequence", sequence.projected.shape());
  return sequence.projected.dim(0);
}

bool all_are_full(const Sequence& sequence) {
  if (!sequence.lengths) return true;
  if (!sequence.lengths.constant()) return false;
  const std::vector<int64_t> lengths = known_integers(sequence.lengths);
  return std::count(lengths.begin(), lengths.end(), steps_of(sequence)) == std::ssize(lengths);
}

bool suits_one_operator(const Sequence& sequence) {
  return steps_of(sequence) > 0 && all_are_full(sequence);
}

Value last_hidden(Value hiddens, bool reverse) {
  return squeeze(slice(hiddens, 0, reverse ? 0 : hiddens.dim(0) - 1, 1), {0});
}

RecurrentResult write_out(const Sequence& sequence, State state,
                          const std::function<State(Value projected, const State&)>& step) {
  const int64_t steps = steps_of(sequence);
  if (steps > kMaxWrittenSteps) {
    unsupported("this variant is limited to {} steps, not {}", kMaxWrittenSteps, steps);
  }
  const bool full = all_are_full(sequence);
  std::vector<Value> hiddens(static_cast<size_t>(steps));
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t t = sequence.reverse ? steps - 1 - i : i;
    State next = step(squeeze(slice(sequence.projected, 0, t, 1), {0}), state);
    Value hidden = next[0];
    if (!full) {
      const Value lengths = reshape(sequence.lengths, {-1, 1});
      const Value live = compare(ops::Compare::Relation::kGreater, lengths,
                                 scalar_like(lengths, static_cast<double>(t)));
      hidden = select(live, hidden, scalar_like(hidden, 0));
      for (size_t k = 0; k < next.size(); ++k) next[k] = select(live, next[k], state[k]);
    }
    hiddens[t] = unsqueeze(hidden, {0});
    state = std::move(next);
  }
  return {steps > 0 ? concat(hiddens, 0) : slice(unsqueeze(state[0], {0}), 0, 0, 0), state};
}

// Part `index` of `count` equal ones along an axis.
Value part(Value x, int64_t axis, int64_t index, int64_t count) {
  require(x.dim(axis) % count == 0, "{} does not hold {} gates", x.shape(), count);
  const int64_t size = x.dim(axis) / count;
  return slice(x, axis, index * size, size);
}

Value apply_or(const Activation& activation, Value (*usual)(Value), Value x) {
  return activation ? activation(x) : usual(x);
}

Value normalize_rows(Value x) {
  const auto mean = [](Value v) { return reduce(ops::Reduce::Function::kMean, v, {-1}); };
  const Value centred = x - mean(x);
  return centred * rsqrt(mean(centred * centred) + kNormEpsilon);
}

}  // namespace

RecurrentResult lstm(const Sequence& sequence, Value cell, const LstmVariant& v) {
  const bool usual = !v.gate && !v.candidate && !v.output && v.gate_clamp == Clamp{} &&
                     !v.coupled && !v.coupled_to_input && !v.peepholes && !v.norm_scales &&
                     !v.norm_biases && !v.project && !v.round_cell && !v.recur;
  if (usual && suits_one_operator(sequence)) {
    const std::vector<Value> results =
        cell.graph().add(ops::Lstm{sequence.reverse, v.cell_clamp},
                         {sequence.projected, sequence.weights, sequence.hidden, cell});
    return {results[0], {last_hidden(results[0], sequence.reverse), results[1]}};
  }
  return write_out(sequence, {sequence.hidden, cell}, [&](Value projected, const State& state) {
    const Value sums =
        projected + (v.recur ? v.recur(state[0]) : dense(state[0], sequence.weights));
    const auto argument = [&](int64_t index, Value peeped, int64_t peephole) {
      Value x = part(sums, 1, index, 4);
      if (peeped && v.peepholes) x = x + peeped * part(v.peepholes, 0, peephole, 3);
      if (v.norm_scales) x = normalize_rows(x) * part(v.norm_scales, 0, index, 4);
      if (v.norm_biases) x = x + part(v.norm_biases, 0, index, 4);
      return clamp(x, v.gate_clamp);
    };
    const auto gate = [&](int64_t i) {
      return apply_or(v.gate, sigmoid, argument(i, state[1], i));
    };
    Value input = gate(0);
    const Value forget = v.coupled_to_input ? 1 - input : gate(1);
    if (v.coupled) input = 1 - forget;
    const Value candidate = apply_or(v.candidate, tanh, argument(2, {}, 0));
    const Value kept = forget * state[1];
    Value next = clamp(kept + input * candidate, v.cell_clamp);
    if (v.round_cell) next = v.round_cell(next);
    const Value output = apply_or(v.gate, sigmoid, argument(3, next, 2));
    const Value hidden = output * apply_or(v.output, tanh, next);
    return State{v.project ? v.project(hidden) : hidden, next};
  });
}

RecurrentResult gru(const Sequence& sequence, Value bias, const GruVariant& v) {
  const bool usual = !v.gate && !v.candidate && v.gate_clamp == Clamp{} && !v.reset_first;
  const Value weights = sequence.weights;
  if (!bias) bias = broadcast(scalar_like(sequence.projected, 0), {weights.dim(0)});
  if (usual && suits_one_operator(sequence)) {
    const Value hiddens =
        emit(ops::Gru{sequence.reverse}, {sequence.projected, weights, sequence.hidden, bias});
    return {hiddens, {last_hidden(hiddens, sequence.reverse)}};
  }
  return write_out(sequence, {sequence.hidden}, [&](Value projected, const State& state) {
    const Value hidden = state[0];
    const auto product = [&](int64_t index, Value x) {
      return dense(x, part(weights, 0, index, 3), part(bias, 0, index, 3));
    };
    const auto argument = [&](int64_t index, Value recurrent) {
      return clamp(part(projected, 1, index, 3) + recurrent, v.gate_clamp);
    };
    const Value update = apply_or(v.gate, sigmoid, argument(0, product(0, hidden)));
    const Value reset = apply_or(v.gate, sigmoid, argument(1, product(1, hidden)));
    const Value recalled = v.reset_first ? product(2, reset * hidden) : reset * product(2, hidden);
    const Value fresh = apply_or(v.candidate, tanh, argument(2, recalled));
    const Value kept = update * hidden;
    return State{kept + (1 - update) * fresh};
  });
}

RecurrentResult simple_rnn(const Sequence& sequence, const Activation& activation) {
  return write_out(sequence, {sequence.hidden}, [&](Value projected, const State& state) {
    return State{apply_or(activation, tanh, projected + dense(state[0], sequence.weights))};
  });
}

}  // namespace twite
