#include "quantize/bias.h"

#include <algorithm>
#include <cmath>

#include "ops/quantized.h"
#include "quantize/channels.h"
#include "quantize/probe.h"
#include "twite/ops/conv.h"
#include "twite/ops/convert.h"
#include "twite/ops/matmul.h"

namespace twite::quant {
namespace {

// The mean of each element of a layer's input over the samples, as it is and once it is rounded.
class MeanInput {
 public:
  MeanInput(const Type& type, Element rounding)
      : exact(Tensor::zeros(type)), rounded(Tensor::zeros(type)), rounding_(std::move(rounding)) {}

  void add(std::span<const float> x, float share) {
    const std::span<float> first = exact.as<float>(), second = rounded.as<float>();
    for (size_t i = 0; i < x.size(); ++i) first[i] += share * x[i];
    if (!rounding_.is_quantized()) {
      rounded = exact;
      return;
    }
    const Quantizer limits(rounding_);
    const auto low = static_cast<float>(limits.min - limits.zero_point);
    const auto high = static_cast<float>(limits.max - limits.zero_point);
    const float scale = rounding_.scale();
    constexpr float kDropsFraction = 0x1.8p23F;  // Unlike a call to rint, this vectorises.
    for (size_t i = 0; i < x.size(); ++i) {
      const float steps = std::clamp(x[i] / scale, low, high) + kDropsFraction - kDropsFraction;
      second[i] += share * scale * steps;
    }
  }

  Tensor exact, rounded;

 private:
  Element rounding_;
};

template <class T>
Op linear(T op) {
  op.clamp = {};
  op.output.reset();
  return op;
}

// The mean of each channel that a layer's weights alone make of `input`. As the layer is linear,
// that is also their mean over the samples whose mean this is.
std::vector<double> channel_means(const Node& layer, const Tensor& input,
                                  const SessionOptions& running) {
  const auto* conv = layer.as<ops::Conv>();
  const auto* dense = layer.as<ops::MatMul>();
  const Op op = conv    ? linear(*conv)
                : dense ? linear(*dense)
                        : linear(*layer.as<ops::TransposedConv>());
  const auto graph = std::make_shared<Graph>();
  const Value weights = graph->add_constant(layer.operand(1).constant());
  graph->add_output(emit(op, {graph->add_input(input.type), convert(weights, DType::kF32)}));

  Session session(Model::of(graph), running);
  const std::span<const float> y = session.run({input})[0].as<float>();
  std::vector<double> means(static_cast<size_t>(layer.result().dim(-1)));
  const double share = static_cast<double>(means.size()) / static_cast<double>(y.size());
  for (size_t row = 0; row < y.size(); row += means.size()) {
    for (size_t c = 0; c < means.size(); ++c) means[c] += share * y[row + c];
  }
  return means;
}

}  // namespace

decltype(Choices::bias_shifts) find_bias_shifts(const Rewriter& rewriter, const Samples& samples,
                                                const QuantizeOptions& options) {
  const Rewritten rewritten = rewriter.rewrite();
  struct Pair {
    const Node *before, *after;
    MeanInput input;
  };
  std::vector<Pair> pairs;
  std::vector<Value> watched;
  for (const Node* layer : rewriter.layers()) {
    if (!is_weighted(*layer) || layer->operand(0).constant()) continue;
    const Value x = layer->operand(0), y = rewritten.values[layer->result().id()];
    const Node* after = y ? y.producer() : nullptr;
    if (!after || after->op().name() != layer->op().name() || y.type().elements() == 0) continue;
    pairs.push_back({layer, after, {x.type(), after->operand(0).element()}});
    watched.push_back(x);
  }
  if (pairs.empty()) return {};

  Probe probe(rewriter.floats(), watched, session_options(options));
  for (size_t sample = 0; sample < samples.count; ++sample) {
    const std::vector<Tensor> inputs = samples.read(sample);
    const std::span<const ConstView> views = probe.run(inputs);
    for (size_t i = 0; i < pairs.size(); ++i) {
      pairs[i].input.add(views[i].as<float>(), 1 / static_cast<float>(samples.count));
    }
    if (options.progress) options.progress("correcting biases", sample + 1, samples.count);
  }

  decltype(Choices::bias_shifts) shifts;
  for (const auto& [before, after, input] : pairs) {
    const std::vector<double> wanted =
        channel_means(*before, input.exact, session_options(options));
    const std::vector<double> given =
        channel_means(*after, input.rounded, session_options(options));
    for (size_t c = 0; c < wanted.size(); ++c) {
      const auto shift = static_cast<float>(wanted[c] - given[c]);
      shifts[before].push_back(std::isfinite(shift) ? shift : 0);
    }
  }
  return shifts;
}

}  // namespace twite::quant
