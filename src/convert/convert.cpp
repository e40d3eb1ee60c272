#include "twite/convert.h"

#include <algorithm>

#include "convert/steps.h"
#include "formats/static_control.h"
#include "twite/passes.h"

namespace twite {
namespace {

// These shape a graph for Twite's own kernels, and are applied again when Twite loads the result.
constexpr const char* kOwnRewrites[] = {"reshape-convolutions", "tabulate", "fuse-attention",
                                        "pool-to-mean", "sums-as-floats"};

Type fixed_type(const TensorInfo& input) {
  require(input.type.ranked, "input {} has no declared shape, so it must be given one",
          in_quotes(input.name));
  Shape shape = input.default_shape;
  std::replace(shape.begin(), shape.end(), kUnknownDim, int64_t{1});
  return input.type.with_shape(shape);
}

void optimize_portably(Graph& graph, const ConvertOptions& options) {
  OptimizeOptions portable{.disabled = options.disabled_rules};
  portable.disabled.insert(portable.disabled.end(), std::begin(kOwnRewrites),
                           std::end(kOwnRewrites));
  // Scaled weights would no longer fit their narrow type.
  if (conversion::has_compact_weights(graph)) portable.disabled.emplace_back("fold-scale");
  optimize(graph, portable);
  conversion::widen_weights_last(graph);
}

void describe(std::vector<TensorInfo>& infos, Values values) {
  for (size_t i = 0; i < infos.size(); ++i) {
    if (!values[i].type().is_static()) continue;
    infos[i].type = values[i].type();
    infos[i].default_shape = values[i].shape();
  }
}

}  // namespace

Model convert_model(const Model& model, const ConvertOptions& options) {
  require_runnable(model);
  Model result = model;
  try {
    std::vector<Type> types;
    for (const TensorInfo& input : model.inputs) types.push_back(fixed_type(input));
    for (const Tensor& state : model.initial_state) types.push_back(state.type);
    result.graph = with_static_control(*specialize(*model.graph, types),
                                       [&](Graph& graph) { optimize_portably(graph, options); });
  } catch (const Error&) {
    rethrow_within(model.name);
  }
  result.tensors.clear();
  describe(result.inputs, result.graph->inputs());
  describe(result.outputs, result.graph->outputs());
  result.graph = with_dynamic_control(*result.graph);
  return result;
}

}  // namespace twite
