#include "quantize/samples.h"

#include <unordered_set>

#include "convert/steps.h"
#include "twite/ops/movement.h"

namespace twite::quant {
namespace {

using conversion::channels_last_order;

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

Tensor fitted(Tensor tensor, const TensorInfo& input, bool has_moved) {
  require(tensor.dtype() == input.type.dtype(), "input {} has type {}, but the model needs {}",
          in_quotes(input.name), tensor.dtype(), input.type.dtype());
  const Shape given = tensor.shape(), needed = input.type.shape;
  if (has_moved && given.size() > 2) {
    const ConstView view = tensor;
    tensor = compute(ops::Transpose{channels_last_order(given.size())}, {&view, 1})[0];
  }
  require(
      tensor.shape() == needed,
      "input {} has shape {}, but the model needs {}; a quantized model has one shape, which "
      "every sample must have",
      in_quotes(input.name), given,
      has_moved ? needed.picked(inverse_permutation(channels_last_order(needed.size()))) : needed);
  return tensor;
}

Digest digest_of(const std::vector<Tensor>& sample) {
  Digest digest;
  for (const Tensor& tensor : sample) digest = digest.with(tensor.bytes());
  return digest;
}

}  // namespace

FloatModel::FloatModel(const Model& source, const Samples& samples, const ConvertOptions& options) {
  Model sized = source;
  if (samples.count > 0 && options.inputs.empty()) {
    const std::vector<Tensor> first = samples.read(0);
    for (size_t i = 0; i < std::min(first.size(), sized.inputs.size()); ++i) {
      TensorInfo& input = sized.inputs[i];
      if (input.type.accepts(first[i].shape())) input.default_shape = first[i].shape();
    }
  }
  model_ = convert_model(sized, options);
  require_float(model_);
  has_moved_.resize(model_.inputs.size());
  if (!options.channels_last) return;
  ConvertOptions silent = options;
  silent.on_note = nullptr;
  const std::vector<int64_t> axes =
      conversion::input_channel_axes(conversion::fixed_part(sized, silent));
  for (size_t i = 0; i < axes.size(); ++i)
    has_moved_[i] = axes[i] == 1 && model_.inputs[i].type.rank() > 2;
}

Samples FloatModel::checked(const Samples& samples, std::string_view what) const {
  const auto read = [samples, inputs = model_.inputs, has_moved = has_moved_,
                     what = std::string(what)](size_t index) {
    std::vector<Tensor> tensors = samples.read(index);
    try {
      require(tensors.size() == inputs.size(), "the model takes {} input{}, but it has {}",
              inputs.size(), inputs.size() == 1 ? "" : "s", tensors.size());
      for (size_t i = 0; i < inputs.size(); ++i) {
        tensors[i] = fitted(tensors[i], inputs[i], has_moved[i]);
      }
    } catch (const Error&) {
      rethrow_within(formatted("{} sample {}", what, index));
    }
    return tensors;
  };
  return {samples.count, read};
}

bool share_a_sample(const Samples& first, const Samples& second) {
  std::unordered_set<Digest, Digest::Hash> seen;
  for (size_t i = 0; i < first.count; ++i) seen.insert(digest_of(first.read(i)));
  for (size_t i = 0; i < second.count; ++i) {
    if (seen.contains(digest_of(second.read(i)))) return true;
  }
  return false;
}

}  // namespace twite::quant
