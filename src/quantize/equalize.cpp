#include "quantize/equalize.h"

#include <algorithm>
#include <cmath>

#include "quantize/channels.h"
#include "quantize/probe.h"
#include "twite/ops/conv.h"
#include "twite/ops/matmul.h"
#include "twite/ops/normalize.h"

namespace twite::quant {
namespace {

// A channel that the samples hardly excite may be louder in use, and would then be clipped.
constexpr float kMaxGain = 16;

using PerClass = std::vector<float>;

// Calls visit(weight, output channel, input channel) for each weight of a layer.
template <class Visit>
void for_each_weight(const Node& layer, const Tensor& weights, Visit visit) {
  const int64_t outputs = layer.result().dim(-1), inputs = layer.operand(0).dim(-1);
  float* weight = weights.as<float>().data();
  if (const auto* op = layer.as<ops::MatMul>(); op && !op->transpose_b) {
    for (int64_t in = 0; in < inputs; ++in) {
      for (int64_t out = 0; out < outputs; ++out) visit(*weight++, out, in);
    }
    return;
  }
  const int64_t width = weights.shape()[weights.type.rank() - 1];
  const int64_t taps = weights.type.elements() / outputs / width;
  for (int64_t out = 0; out < outputs; ++out) {
    const int64_t first = out / (outputs / (inputs / width)) * width;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t in = first; in < first + width; ++in) visit(*weight++, out, in);
    }
  }
}

// The most that each class takes of the range of any activation, from 0 to 1.
PerClass activation_shares(const Model& floats, const ChannelClasses& classes,
                           const Samples& samples, const QuantizeOptions& options) {
  std::vector<Value> watched;
  std::vector<const std::vector<int32_t>*> labels;
  std::vector<std::vector<float>> peaks;
  const auto watch = [&](Value x, const std::vector<int32_t>& channels) {
    const auto is_free = [](int32_t label) { return label != ChannelClasses::kFixed; };
    if (std::none_of(channels.begin(), channels.end(), is_free)) return;
    if (std::find(watched.begin(), watched.end(), x) != watched.end()) return;
    watched.push_back(x);
    labels.push_back(&channels);
    peaks.emplace_back(channels.size());
  };
  for (const auto& [node, ends] : classes.nodes) {
    watch(node->operand(0), ends.input);
    watch(node->result(), ends.output);
  }
  PerClass shares(static_cast<size_t>(classes.count));
  if (watched.empty()) return shares;

  Probe probe(floats, watched, session_options(options));
  for (size_t sample = 0; sample < samples.count; ++sample) {
    const std::vector<Tensor> inputs = samples.read(sample);
    const std::span<const ConstView> views = probe.run(inputs);
    for (size_t i = 0; i < watched.size(); ++i) {
      const std::span<const float> x = views[i].as<float>();
      std::vector<float>& peak = peaks[i];
      for (size_t row = 0; row < x.size(); row += peak.size()) {
        for (size_t c = 0; c < peak.size(); ++c) peak[c] = std::max(peak[c], std::abs(x[row + c]));
      }
    }
    if (options.progress) options.progress("equalising", sample + 1, samples.count);
  }
  for (size_t i = 0; i < watched.size(); ++i) {
    const float widest = *std::max_element(peaks[i].begin(), peaks[i].end());
    for (size_t c = 0; c < peaks[i].size(); ++c) {
      float& share = shares[(*labels[i])[c]];
      share = std::max(share, peaks[i][c] / widest);  // Ignores NaN.
    }
  }
  return shares;
}

// A rectified channel may be quiet only because no sample set it off. So its share is at least
// what the size of its weights suggests.
void allow_for_unseen(const ChannelClasses& classes, PerClass& shares) {
  for (const auto& [node, ends] : classes.nodes) {
    if (!is_weighted(*node)) continue;
    std::vector<float> squares(ends.output.size());
    for_each_weight(*node, node->operand(1).constant()->load(),
                    [&](float weight, int64_t out, int64_t) { squares[out] += weight * weight; });
    const float largest = *std::max_element(squares.begin(), squares.end());
    for (size_t c = 0; c < squares.size(); ++c) {
      float& share = shares[ends.output[c]];
      share = std::max(share, std::sqrt(squares[c] / largest));  // Ignores NaN.
    }
  }
}

// The most that each class takes of the range of any row of the weights that read it.
PerClass weight_shares(const ChannelClasses& classes) {
  PerClass shares(static_cast<size_t>(classes.count));
  for (const auto& [node, ends] : classes.nodes) {
    if (ends.input.empty()) continue;
    const std::vector<int32_t>& labels = ends.input;
    const Tensor weights = node->operand(1).constant()->load();
    std::vector<float> rows(ends.output.size());
    for_each_weight(*node, weights, [&](float weight, int64_t out, int64_t) {
      rows[out] = std::max(rows[out], std::abs(weight));
    });
    for_each_weight(*node, weights, [&](float weight, int64_t out, int64_t in) {
      shares[labels[in]] = std::max(shares[labels[in]], std::abs(weight) / rows[out]);
    });
  }
  return shares;
}

void apply_gains(Graph& graph, Node& node, const ChannelClasses::Ends& ends,
                 const PerClass& gains) {
  const bool weighted = is_weighted(node);
  if (!weighted && !node.as<ops::Normalize>()) return;
  for (size_t i = 1; i < node.operands().size(); ++i) {
    Tensor scaled = Tensor::copy_of(node.operand(i).constant()->load());
    if (weighted && i == 1) {
      for_each_weight(node, scaled, [&](float& weight, int64_t out, int64_t in) {
        weight *= gains[ends.output[out]] / gains[ends.input[in]];
      });
    } else {
      const std::span<float> vector = scaled.as<float>();
      for (size_t c = 0; c < vector.size(); ++c) vector[c] *= gains[ends.output[c]];
    }
    graph.set_operand(node, static_cast<int>(i), graph.add_constant(std::move(scaled)));
  }
}

}  // namespace

std::optional<Model> equalize(const Model& floats, const Samples& samples,
                              const QuantizeOptions& options) {
  Model result = floats;
  result.graph = extract(*floats.graph, floats.graph->inputs(), floats.graph->outputs());
  result.tensors.clear();  // They no longer hold what the file says.
  const ChannelClasses classes = find_channel_classes(*result.graph);
  PerClass activations = activation_shares(result, classes, samples, options);
  allow_for_unseen(classes, activations);
  const PerClass weights = weight_shares(classes);

  // Both shares become their geometric mean, so no range widens, and a narrow channel keeps room
  // for larger values than the samples gave.
  PerClass gains(activations.size(), 1);
  for (size_t c = ChannelClasses::kFixed + 1; c < gains.size(); ++c) {
    if (activations[c] > 0 && weights[c] > 0) {
      gains[c] = std::clamp(std::sqrt(weights[c] / activations[c]), 1 / kMaxGain, kMaxGain);
    }
  }
  if (std::all_of(gains.begin(), gains.end(), [](float gain) { return gain == 1; })) return {};

  for (Node& node : result.graph->nodes()) {
    const auto found = classes.nodes.find(&node);
    if (found != classes.nodes.end()) apply_gains(*result.graph, node, found->second, gains);
  }
  result.graph->erase_unused();
  return result;
}

}  // namespace twite::quant
