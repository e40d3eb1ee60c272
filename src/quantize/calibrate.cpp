#include "quantize/calibrate.h"

#include <cmath>

#include "quantize/forms.h"
#include "quantize/histogram.h"
#include "quantize/probe.h"
#include "twite/ops/softmax.h"

namespace twite::quant {
namespace {

// 16 bits have one to spare for inputs that go further than the samples did.
constexpr float kInt16Headroom = 2;

std::vector<Value> activations_of(const Graph& graph) {
  std::vector<Value> values = graph.inputs();
  for (const Node& node : graph.nodes()) {
    values.insert(values.end(), node.results().begin(), node.results().end());
  }
  std::erase_if(values, [](Value x) { return !is_activation(x); });
  return values;
}

// The extremes of an output or of a softmax's operand are the answer, and not outliers.
bool extremes_matter(Value x) {
  return std::any_of(x.uses().begin(), x.uses().end(), [](const Use& use) {
    return !use.user || use.user->as<ops::Softmax>() ||
           (use.user->op().traits().moves_data && extremes_matter(use.user->result()));
  });
}

Range chosen_range(const Histogram& histogram, Value x, const QuantizeOptions& options) {
  const Range seen = histogram.min_max();
  if (options.method == CalibrationMethod::kMinMax) return seen;
  if (options.method != CalibrationMethod::kPercentile && options.scheme == Scheme::kInt16x8) {
    return {seen.min * kInt16Headroom, seen.max * kInt16Headroom};
  }
  if (!x.producer() || extremes_matter(x)) return seen;
  return options.method == CalibrationMethod::kPercentile ? histogram.percentile(options.percentile)
                                                          : histogram.least_error(8);
}

bool holds_bytes(std::span<const float> values) {
  return std::all_of(values.begin(), values.end(),
                     [](float x) { return x >= 0 && x <= 255 && x == std::floor(x); });
}

// The finest steps that divide 1 and reach the largest number.
Range exact_range(Range seen) { return {0, 255 / std::floor(255 / std::max(seen.max, 1.0F))}; }

}  // namespace

Calibration calibrate(const Model& floats, const Samples& samples, const QuantizeOptions& options) {
  if (!needs_calibration(options.scheme)) return {};
  require(samples.count > 0,
          "{} needs samples of real inputs to calibrate on; f16, weights-int8 and weights-int4 "
          "need none",
          options.scheme);
  require(options.percentile > 50 && options.percentile <= 100,
          "the percentile must be above 50 and at most 100, not {}", options.percentile);

  const std::vector<Value> watched = activations_of(*floats.graph);
  std::vector<Histogram> histograms(watched.size());
  std::vector<bool> is_picture;  // An input of whole numbers to 255, which 8 bits hold exactly.
  for (const Value x : watched) is_picture.push_back(!x.producer());
  Probe probe(floats, watched, session_options(options));
  for (size_t done = 0; done < samples.count; ++done) {
    if (options.progress) options.progress("calibrating", done, samples.count);
    const std::vector<Tensor> sample = samples.read(done);
    for (size_t i = 0; const ConstView& view : probe.run(sample)) {
      histograms[i].add(view.as<float>());
      is_picture[i] = is_picture[i] && holds_bytes(view.as<float>());
      ++i;
    }
  }
  if (options.progress) options.progress("calibrating", samples.count, samples.count);

  Calibration calibration(static_cast<size_t>(floats.graph->num_values()));
  for (size_t i = 0; i < watched.size(); ++i) {
    const Histogram& histogram = histograms[i];
    calibration[watched[i].id()] = {is_picture[i] ? exact_range(histogram.min_max())
                                                  : chosen_range(histogram, watched[i], options),
                                    histogram.min_max(), histogram.is_unbounded()};
  }
  return calibration;
}

}  // namespace twite::quant
