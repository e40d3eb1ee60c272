#include "ops/products.h"

#include "ops/checks.h"
#include "ops/quantized.h"

namespace twite {

Element product_element(Types in, int channel_axis, const Clamp& clamp,
                        const std::optional<Element>& output) {
  const Element& input = in[0].element;
  const Element& weights = in[1].element;
  Element result = output.value_or(input);
  require_number(input, true);
  if (is_float(input.dtype())) {
    require(weights == input && result == input, "it cannot turn {} and {} into {}", input, weights,
            result);
  } else {
    require(is_integer(weights.dtype()), "its input is {}, but its weights are {}", input, weights);
    if (weights.per_axis() && weights.quantization()->axis != channel_axis) {
      unsupported("its weights are quantized along axis {}, not along their output channels",
                  weights.quantization()->axis);
    }
    if (result != DType::kF32 && (is_float(result.dtype()) || result.per_axis())) {
      unsupported("an integer product cannot give {}", result);
    }
    require_number(result, true);
    if (clamp != Clamp{} && is_integer(result.dtype()) && !result.is_quantized()) {
      unsupported("it cannot clamp plain integers");
    }
  }
  if (in.size() > 2) {
    const int64_t channels = in[1].shape[channel_axis];
    const bool fits = is_float(input.dtype()) ? in[2].element == input : is_integer(in[2].dtype());
    require(fits && in[2].shape == Shape{channels}, "a bias of {} does not suit {} channels of {}",
            in[2], channels, input);
  }
  return result;
}

void finish_channel(std::span<double> sums, int64_t channel, const Clamp& clamp, Inputs in,
                    const View& out, Run run) {
  const double bias = in.size() > 2 ? load_one<double>(in[2], channel) : 0;
  for (double& sum : sums) sum = clamp(sum + bias);
  store(sums, out, run);
}

void finish_channel(std::span<int64_t> sums, int64_t channel, const Clamp& clamp, Inputs in,
                    const View& out, Run run) {
  const Element& result = out.type.element;
  const int64_t bias = in.size() > 2 ? load_one<int64_t>(in[2], channel) : 0;
  const float multiplier =
      product_multiplier(in[0].type.element, in[1].type.element, channel, result);
  const auto scaled = [&](int64_t sum) { return static_cast<float>(sum) * multiplier; };
  for (int64_t& sum : sums) sum = plus(sum, bias);

  if (result == DType::kF32) {
    for (const int64_t sum : sums) {
      static_cast<float*>(out.data)[run.offset] = clamp(scaled(sum));
      run.offset += run.step;
    }
    return;
  }
  if (result.is_quantized()) {
    const Quantizer quantizer(result, clamp);
    for (int64_t& sum : sums) sum = quantizer(scaled(sum));
  }
  store(sums, out, run);
}

}  // namespace twite
