#include "quantize/samples.h"

#include "twite/ops/movement.h"

namespace twite::quant {
namespace {

void require_float(const Model& model) {
  for (const Node& node : model.graph->nodes()) {
    for (const Value x : node.operands()) {
      if (x && !x.constant() && x.element().is_quantized()) {
        fail("{} is quantized already: {} reads {}. Start from the float model", model.name,
             to_string(node), x.dtype());
      }
    }
  }
}

// The order of axes that puts the channels last.
Dims channels_last_order(int rank) { return Dims{0}.joined(Dims::range(2, rank)).joined({1}); }

Tensor fitted(Tensor tensor, const TensorInfo& input, bool channels_last) {
  require(tensor.dtype() == input.type.dtype(), "input {} has type {}, but the model needs {}",
          in_quotes(input.name), tensor.dtype(), input.type.dtype());
  const Shape given = tensor.shape();
  if (channels_last && given != input.type.shape && given.size() > 2) {
    const ConstView view = tensor;
    tensor = compute(ops::Transpose{channels_last_order(given.size())}, {&view, 1})[0];
  }
  require(tensor.shape() == input.type.shape,
          "input {} has shape {}, but the model needs {}; a quantized model has one shape, which "
          "every sample must have",
          in_quotes(input.name), given, input.type.shape);
  return tensor;
}

}  // namespace

Model float_model(const Model& source, const Samples& samples, const ConvertOptions& options) {
  Model sized = source;
  if (samples.count > 0 && options.inputs.empty()) {
    const std::vector<Tensor> first = samples.read(0);
    for (size_t i = 0; i < std::min(first.size(), sized.inputs.size()); ++i) {
      TensorInfo& input = sized.inputs[i];
      if (input.type.accepts(first[i].shape())) input.default_shape = first[i].shape();
    }
  }
  Model floats = convert_model(sized, options);
  require_float(floats);
  return floats;
}

Samples checked(const Samples& samples, const Model& floats, const ConvertOptions& options,
                std::string_view what) {
  const auto read = [samples, inputs = floats.inputs, channels_last = options.channels_last,
                     what = std::string(what)](size_t index) {
    std::vector<Tensor> tensors = samples.read(index);
    try {
      require(tensors.size() == inputs.size(), "the model takes {} input{}, but it has {}",
              inputs.size(), inputs.size() == 1 ? "" : "s", tensors.size());
      for (size_t i = 0; i < inputs.size(); ++i) {
        tensors[i] = fitted(tensors[i], inputs[i], channels_last);
      }
    } catch (const Error&) {
      rethrow_within(formatted("{} sample {}", what, index));
    }
    return tensors;
  };
  return {samples.count, read};
}

}  // namespace twite::quant
