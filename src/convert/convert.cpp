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

void optimize_portably(Graph& graph, const ConvertOptions& options) {
  OptimizeOptions portable{.disabled = options.disabled_rules};
  portable.disabled.insert(portable.disabled.end(), std::begin(kOwnRewrites),
                           std::end(kOwnRewrites));
  // Scaled weights would no longer fit their narrow type.
  if (conversion::has_compact_weights(graph)) portable.disabled.emplace_back("fold-scale");
  optimize(graph, portable);
  const bool keeps_layout =
      std::any_of(options.disabled_rules.begin(), options.disabled_rules.end(),
                  [](const std::string& name) { return name == "layout" || name == "all"; });
  if (!keeps_layout && conversion::gather_shuffled_channels(graph)) optimize(graph, portable);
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
  Model result = conversion::fixed_part(model, options);
  try {
    if (options.channels_last) conversion::move_channels_last(result, options);
    result.graph = with_static_control(*result.graph,
                                       [&](Graph& graph) { optimize_portably(graph, options); });
  } catch (const Error&) {
    rethrow_within(model.name);
  }
  describe(result.inputs, result.graph->inputs());
  describe(result.outputs, result.graph->outputs());
  result.graph = with_dynamic_control(*result.graph);
  return result;
}

}  // namespace twite
