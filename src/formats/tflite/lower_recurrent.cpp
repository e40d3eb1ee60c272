// LSTM, RNN and SVDF layers. Each returns its outputs, then the next values of its state.
//
// Integer layers compute in floats, and round only what the file stores as integers: the state.
#include <utility>

#include "formats/tflite/builders.h"
#include "ops/layers/products.h"

namespace twite::tflite {
namespace {

using Fused = schema::ActivationFunctionType;

// Empty for tanh, which recurrent layers apply by default.
Activation activation_of(Fused fused) {
  if (fused == Fused::TANH) return {};
  return [limits = Operation::clamp_of(fused)](Value x) { return clamp(x, limits); };
}

Clamp symmetric(float limit) { return limit > 0 ? Clamp{-limit, limit} : Clamp(); }

// The real values of a layer's operands.
class Reals {
 public:
  Reals(const Operation& op, Value input) : op_(op), input_(input) {}

  Value operator[](size_t index) const { return parameter(input_, op_[index]); }

  // An integer bias counts in units of `scale` times the scale of operand `weights`.
  Value bias(size_t index, size_t weights, double scale) const {
    const Value real = (*this)[index];
    if (!real || is_float(op_[index].dtype())) return real;
    if (op_[weights].element().per_axis()) {
      unsupported("an integer layer with weights quantized by channel is not supported");
    }
    return real * (scale * op_[weights].element().scale());
  }

  // A new batch size starts from cleared state.
  Value state(size_t index, int64_t batch, int64_t width) const {
    const Value rows = reshape((*this)[index], {-1, width});
    return rows.dim(0) == batch ? rows : broadcast(scalar_like(input_, 0), {batch, width});
  }

 private:
  const Operation& op_;
  Value input_;
};

// Calls build(reals), whose results are then stored as the file declares.
template <class Build>
std::vector<Value> in_reals(const Operation& op, const Build& build) {
  std::vector<Value> results;
  const Value input = op[0];
  through_float({&input, 1}, op.output(), [&](Values in) {
    require(is_float(in[0].dtype()), "the input is {}, which is not quantized", input.element());
    results = build(Reals(op, in[0]));
    for (size_t i = 0; i < std::min(results.size(), op.results.size()); ++i) {
      results[i] = convert(results[i], op.results[i].element);
    }
    return results[0];
  });
  return results;
}

// A layer's input or output, to or from [T, B, ...].
Value time_first(Value x, bool time_major) {
  return x && !time_major ? transpose(x, {1, 0, 2}) : x;
}

// One direction of a layer, and where its operands are.
struct Direction {
  Value input;  // [T, B, features]
  size_t weights;
  size_t state;
  bool reverse = false;
  Value auxiliary;  // A second input, with weights of its own.
  size_t auxiliary_weights = 0;
};

// An LSTM's operands for one purpose, each made by part(gate), joined in the order of the gates.
// Without an input gate, that is 1 - sigmoid(forget), which equals sigmoid(-forget).
template <class Part>
Value gates(int count, bool coupled, const Part& part) {
  std::vector<Value> parts{coupled ? -part(1) : part(0)};
  for (int gate = 1; gate < count; ++gate) parts.push_back(part(gate));
  return concat(parts, 0);
}

// A vector of weights stands for a diagonal matrix.
Value as_matrix(Value weights) {
  if (weights.rank() != 1) return weights;
  const Value index = iota(weights.graph(), weights.dim(0));
  const Value diagonal = compare(ops::Compare::Relation::kEqual, unsqueeze(index, {1}), index);
  return select(diagonal, weights, scalar_like(weights, 0));
}

template <class Options>
RecurrentResult run_lstm(const Operation& op, const Reals& reals, const Direction& direction,
                         size_t norms = 0) {
  const size_t inputs = direction.weights;
  const size_t recurrent = inputs + 4;
  const size_t peepholes = inputs + 8;
  const size_t biases = inputs + 11;
  const size_t projection = inputs + 15;
  const bool coupled = !op[inputs];
  const bool normalised = norms != 0 && op[norms + 1];
  const auto joined = [&](size_t first, int count = 4) {
    return gates(count, coupled, [&](int gate) { return reals[first + gate]; });
  };

  const auto& options = op.options<Options>();
  const bool integer = op[0].element().is_quantized();
  if (integer && op.intermediates.size() > 5) {
    unsupported("an integer LSTM with 8-bit gates is not supported");
  }
  LstmVariant variant{.cell_clamp = symmetric(options.cell_clip())};
  variant.candidate = variant.output = activation_of(options.fused_activation_function());
  if (op[peepholes + 1]) variant.peepholes = reshape(joined(peepholes, 3), {3, -1});

  Value bias = gates(4, coupled, [&](int gate) {
    return normalised ? reals.bias(biases + gate, norms + gate, 1.0 / 1024)
                      : reals.bias(biases + gate, inputs + gate, op[0].element().scale());
  });
  if (normalised) {
    const Value first = reals[coupled ? norms + 1 : norms];
    variant.norm_scales =
        reshape(concat({first, reals[norms + 1], reals[norms + 2], reals[norms + 3]}, 0), {4, -1});
    variant.norm_biases = reshape(std::exchange(bias, {}), {4, -1});
  }

  // The last intermediate is the hidden state before any projection.
  const Element& state = op[direction.state].element();
  const bool has_hidden =
      integer && op.intermediates.size() == 5 && op.intermediates[4].element.is_quantized();
  const Element& hidden = has_hidden ? op.intermediates[4].element : state;
  const auto rounded = [](Value x, const Element& element) {
    return dequantize(convert(x, element));
  };
  if (op[projection]) {
    variant.project = [&, weights = reals[projection],
                       product = integer_dense(hidden, {op[projection]}),
                       offset = reals.bias(projection + 1, projection, hidden.scale())](Value h) {
      Value projected = product ? product(h) : dense(rounded(h, hidden), weights);
      if (offset) projected = projected + offset;
      return rounded(clamp(projected, symmetric(options.proj_clip())), state);
    };
  } else if (integer) {
    variant.project = [&](Value h) { return rounded(h, state); };
  }
  if (integer) {
    variant.round_cell = [&](Value c) { return rounded(c, op[direction.state + 1].element()); };
  }

  const auto integer_gates = [&](const Element& input, size_t first) {
    return integer_dense(
        input, {op[coupled ? first + 1 : first], op[first + 1], op[first + 2], op[first + 3]},
        coupled);
  };
  variant.recur = integer_gates(state, recurrent);
  const Activation product = integer_gates(op[0].element(), inputs);
  Value projected =
      product ? product(direction.input) : dense(direction.input, joined(inputs), bias);
  if (product && bias) projected = projected + bias;
  if (direction.auxiliary) {
    projected = projected + dense(direction.auxiliary, joined(direction.auxiliary_weights));
  }
  const Value weights =
      gates(4, coupled, [&](int gate) { return as_matrix(reals[recurrent + gate]); });
  const int64_t batch = projected.dim(1);
  return lstm(
      {projected, weights, reals.state(direction.state, batch, weights.dim(1)), direction.reverse},
      reals.state(direction.state + 1, batch, weights.dim(0) / 4), variant);
}

template <class Options>
RecurrentResult run_rnn(const Operation& op, const Reals& reals, const Direction& direction) {
  if (!is_float(op[0].dtype())) unsupported("an input of {} is not supported", op[0].element());
  Value projected = dense(direction.input, reals[direction.weights], reals[direction.weights + 2]);
  if (direction.auxiliary) {
    projected = projected + dense(direction.auxiliary, reals[direction.auxiliary_weights]);
  }
  const Value weights = reals[direction.weights + 1];
  const Value hidden = reals.state(direction.state, projected.dim(1), weights.dim(1));
  return simple_rnn({projected, weights, hidden, direction.reverse},
                    activation_of(op.options<Options>().fused_activation_function()));
}

// An input of [B, features] is a single step.
template <class Run>
std::vector<Value> one_way(const Operation& op, bool time_major, size_t state, const Run& run) {
  return in_reals(op, [&](const Reals& reals) {
    const bool one_step = op[0].rank() == 2;
    const Value x = one_step ? unsqueeze(reals[0], {0}) : time_first(reals[0], time_major);
    auto [hiddens, results] = run(reals, Direction{x, 1, state});
    results.insert(results.begin(),
                   one_step ? squeeze(hiddens, {0}) : time_first(hiddens, time_major));
    return results;
  });
}

// An auxiliary input without weights is the input of the backward direction.
template <class Options, class Run>
std::vector<Value> both_ways(const Operation& op, size_t auxiliary, Direction forward,
                             Direction backward, const Run& run) {
  const auto& options = op.options<Options>();
  return in_reals(op, [&](const Reals& reals) {
    forward.input = backward.input = time_first(reals[0], options.time_major());
    if (op[auxiliary] && op[auxiliary].type().elements() > 0) {
      const Value second = time_first(reals[auxiliary], options.time_major());
      const Value weights = op[backward.auxiliary_weights - 1];
      if (weights && weights.type().elements() > 0) {
        forward.auxiliary = backward.auxiliary = second;
      } else {
        backward.input = second;
      }
    }
    const RecurrentResult a = run(reals, forward);
    const RecurrentResult b = run(reals, backward);
    std::vector<Value> results{a.hiddens, b.hiddens};
    if (options.merge_outputs()) results = {concat(results, 2)};
    for (Value& result : results) result = time_first(result, options.time_major());
    results.insert(results.end(), a.last.begin(), a.last.end());
    results.insert(results.end(), b.last.begin(), b.last.end());
    return results;
  });
}

template <class Options>
bool is_time_major(const Options& options) {
  if constexpr (requires { options.time_major(); }) return options.time_major();
  return true;
}

template <class Options>
std::vector<Value> one_way_lstm(const Operation& op) {
  if (op.operands.size() < 20)
    unsupported("only the full LSTM, with 20 or 24 inputs, is supported");
  return one_way(op, is_time_major(op.options<Options>()), 18,
                 [&](const Reals& reals, const Direction& direction) {
                   return run_lstm<Options>(op, reals, direction, 20);
                 });
}

template <class Options>
std::vector<Value> one_way_rnn(const Operation& op) {
  return one_way(op, is_time_major(op.options<Options>()), 4,
                 [&](const Reals& reals, const Direction& direction) {
                   return run_rnn<Options>(op, reals, direction);
                 });
}

std::vector<Value> two_way_lstm(const Operation& op) {
  using Options = schema::BidirectionalSequenceLSTMOptions;
  return both_ways<Options>(op, 39, {.weights = 1, .state = 35, .auxiliary_weights = 40},
                            {.weights = 18, .state = 37, .reverse = true, .auxiliary_weights = 44},
                            [&](const Reals& reals, const Direction& direction) {
                              return run_lstm<Options>(op, reals, direction);
                            });
}

std::vector<Value> two_way_rnn(const Operation& op) {
  using Options = schema::BidirectionalSequenceRNNOptions;
  return both_ways<Options>(op, 9, {.weights = 1, .state = 4, .auxiliary_weights = 10},
                            {.weights = 5, .state = 8, .reverse = true, .auxiliary_weights = 11},
                            [&](const Reals& reals, const Direction& direction) {
                              return run_rnn<Options>(op, reals, direction);
                            });
}

// (input, feature weights [F, I], time weights [F, M], bias, state): the state has each filter's
// last M features, and a unit sums `rank` filters.
std::vector<Value> svdf(const Operation& op) {
  const auto& options = op.options<schema::SVDFOptions>();
  const int64_t batch = op[0].dim(0);
  const int64_t filters = op[2].dim(0);
  const int64_t memory = op[2].dim(1);
  require(options.rank() > 0 && filters % options.rank() == 0, "rank {} does not divide {} filters",
          options.rank(), filters);
  return in_reals(op, [&](const Reals& reals) {
    const Value before = reshape(reals.state(4, batch, filters * memory), {batch, filters, memory});
    const Value newest = dequantize(convert(dense(reals[0], reals[1]), op[4].element()));
    const Value state = concat({slice(before, 2, 1, memory - 1), unsqueeze(newest, {2})}, 2);
    const Value terms = reshape(state * reals[2], {batch, filters / options.rank(), -1});
    Value y = reduce(ops::Reduce::Function::kSum, terms, {2}, false);
    if (op[3]) y = y + reals.bias(3, 2, op[4].element().scale());
    const Activation activation = activation_of(options.fused_activation_function());
    return std::vector{activation ? activation(y) : tanh(y), reshape(state, {batch, -1})};
  });
}

constexpr size_t kLstmState[] = {18, 19};
constexpr size_t kRnnState[] = {4};
constexpr size_t kTwoWayLstmState[] = {35, 36, 37, 38};
constexpr size_t kTwoWayRnnState[] = {4, 8};

constexpr Lowering kFamily[] = {
    {Code::BIDIRECTIONAL_SEQUENCE_LSTM, two_way_lstm, kTwoWayLstmState},
    {Code::BIDIRECTIONAL_SEQUENCE_RNN, two_way_rnn, kTwoWayRnnState},
    {Code::LSTM, one_way_lstm<schema::LSTMOptions>, kLstmState},
    {Code::RNN, one_way_rnn<schema::RNNOptions>, kRnnState},
    {Code::SVDF, svdf, kRnnState},
    {Code::UNIDIRECTIONAL_SEQUENCE_LSTM, one_way_lstm<schema::UnidirectionalSequenceLSTMOptions>,
     kLstmState},
    {Code::UNIDIRECTIONAL_SEQUENCE_RNN, one_way_rnn<schema::SequenceRNNOptions>, kRnnState},
};

}  // namespace

Family recurrent_family() { return kFamily; }

}  // namespace twite::tflite
