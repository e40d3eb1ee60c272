// Depthwise convolution.
#include <algorithm>
#include <cstring>

#include "backends/opencl/lanes.h"
#include "backends/opencl/product.h"
#include "backends/opencl/window_walk.h"
#include "twite/ops/conv.h"

namespace twite::opencl {
namespace {

Geometry geometry_of(const Node& node) {
  return node.as<ops::Conv>()->geometry(node.operand(0).shape(), node.operand(1).shape());
}

// As [taps, channels], so that neighbouring work-items read neighbouring weights.
Operand taps_first(StepBuilder& step, Value weights) {
  const Constant& constant = *weights.constant();
  const int64_t count = weights.type().elements(), channels = weights.dim(0);
  const int64_t taps = count / channels;
  const size_t size = size_of(weights.dtype());
  const auto pack = [&](std::byte* to) {
    const Tensor from = constant.load();
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t i = tap; i < count; i += taps, to += size) {
        std::memcpy(to, from.bytes().data() + i * size, size);
      }
    }
  };
  return step.weights(weights.dtype(), count, constant.digest().with("taps first"), pack);
}

void add_fold(StepBuilder& step, int64_t taps, Kernel& kernel, int lanes) {
  const Node& node = step.node();
  const Value x = node.operand(0), weights = node.operand(1), bias = node.operand(2);
  const Element& result = node.result().element();
  const Clamp& clamp = node.as<ops::Conv>()->clamp;
  const int64_t channels = weights.dim(0);
  const auto read_channels = [&](const std::string& name, const Operand& operand) {
    const int width = widest_lanes(lanes, operand.dtype);
    kernel.read(name, operand);
    kernel.define(formatted("LOAD_{}(index, to)", name),
                  formatted("UNROLL for (int at_ = 0; at_ < LANES; at_ += {}) "
                            "LOAD_LANES({}, {}, (index) + at_, to + at_)",
                            width, name, width));
  };

  kernel.define("CONVOLVES", 1).define("NEUTRAL", 0).divisor("MULTIPLIER", channels / x.dim(-1));
  if (weights.constant()) {
    read_channels("WEIGHTS", taps_first(step, weights));
    kernel.integer("TAP_PITCH", channels).define("FILTER_PITCH", 1);
  } else {
    read_channels("WEIGHTS", step.input(weights));
    kernel.define("TAP_PITCH", 1).integer("FILTER_PITCH", taps);
  }
  if (bias) read_channels("BIAS", step.input(bias));

  if (is_float(result.dtype())) {
    kernel.clamp("LIMITS", clamp).define("RESULT(x)", "CLAMP(LIMITS, x)");
  } else if (result.is_quantized()) {
    kernel.quantizer("LIMITS", Quantizer(result, clamp)).define("RESULT(x)", "QUANTIZE(LIMITS, x)");
  } else {
    kernel.define("RESULT(x)", formatted("({})(x)", stored_type(result.dtype())));
  }
  if (is_float(x.dtype())) {
    kernel.define("SUM", "float");
    return;
  }

  kernel.define("SUM", sums_fit_int(node, taps, bias) ? "int" : "long");
  kernel.integer("INPUT_ZERO", x.element().zero_point());
  std::vector<int32_t> zeros;
  std::vector<float> factors;
  for (int64_t channel = 0; channel < channels; ++channel) {
    zeros.push_back(weights.element().zero_point(channel));
    factors.push_back(product_multiplier(x.element(), weights.element(), channel, result));
  }
  if (std::count(zeros.begin(), zeros.end(), 0) < channels) {
    read_channels("ZEROS", step.table(zeros));
  }
  if (is_float(result.dtype()) || result.is_quantized()) {
    read_channels("FACTORS", step.table(factors));
  }
}

bool covers(const Node& node) {
  const auto* conv = node.as<ops::Conv>();
  return conv != nullptr && conv->groups > 1 && conv->groups == node.operand(0).dim(-1);
}

Refusal refuse(const Node& node) {
  for (const Value value : {node.operand(0), node.operand(1)}) {
    if (!is_float(value.dtype()) && size_of(value.dtype()) > 2) {
      return formatted("kernels do not convolve {}", value.dtype());
    }
  }
  return refuse_window(node, geometry_of(node));
}

void configure(StepBuilder& step) {
  const Node& node = step.node();
  const Geometry geometry = geometry_of(node);
  // Lanes need neighbouring channels to have neighbouring inputs and weights.
  const bool has_lanes =
      node.operand(1).constant() && node.result().dim(-1) == node.operand(0).dim(-1);
  walk_window(step, geometry, has_lanes ? 16 : 1, "depthwise",
              [&](Kernel& kernel, int lanes) { add_fold(step, geometry.taps(), kernel, lanes); });
}

}  // namespace

const Operator kDepthwise = {covers, refuse, configure};

}  // namespace twite::opencl
