#include "twite/convert.h"

#include <algorithm>

#include "convert/steps.h"
#include "formats/compact.h"
#include "formats/static_control.h"
#include "twite/ops/conv.h"
#include "twite/ops/matmul.h"
#include "twite/passes.h"

namespace twite {
namespace {

// These shape a graph for Twite's own kernels, and are applied again when Twite loads the result.
constexpr const char* kOwnRewrites[] = {"reshape-convolutions", "tabulate", "fuse-attention",
                                        "pool-to-mean", "sums-as-floats"};

bool has_compact_weights(const Graph& graph) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [](const Node& node) {
    return (node.as<ops::Conv>() || node.as<ops::TransposedConv>() || node.as<ops::MatMul>()) &&
           node.operand(1).constant() && compact_form(*node.operand(1).constant());
  });
}

// onert cannot dequantize them.
bool widen_f16_weights(Graph& graph) {
  bool found = false;
  for (Node& node : graph.nodes()) {
    for (const Value x : node.operands()) {
      const Constant::Ptr stored = x && x.constant() ? compact_form(*x.constant()) : nullptr;
      if (stored == nullptr || stored->type().dtype() != DType::kF16) continue;
      const Graph::Scope scope(graph, node);
      graph.replace(x, graph.add_constant(x.constant()->load()));
      found = true;
    }
  }
  return found;
}

void optimize_portably(Graph& graph, const ConvertOptions& options) {
  OptimizeOptions portable{.disabled_rules = options.disabled_rules};
  portable.disabled_rules.insert(portable.disabled_rules.end(), std::begin(kOwnRewrites),
                                 std::end(kOwnRewrites));
  // Scaled weights would no longer fit their narrow type.
  if (has_compact_weights(graph)) portable.disabled_rules.emplace_back("fold-scale");
  optimize(graph, portable);
  const bool keeps_layout =
      std::any_of(options.disabled_rules.begin(), options.disabled_rules.end(),
                  [](const std::string& name) { return name == "layout" || name == "all"; });
  if (!keeps_layout && conversion::gather_shuffled_channels(graph)) optimize(graph, portable);
}

void describe(std::vector<TensorInfo>& infos, Values values) {
  for (size_t i = 0; i < infos.size(); ++i) {
    if (!values[i].type().is_static()) continue;
    infos[i].type = values[i].type();
    infos[i].default_shape = values[i].shape();
  }
}

// Says what the source has that no written file will.
void note_omissions(const Model& source, const Model& part, const ConvertOptions& options) {
  if (source.signatures.size() > 1) {
    conversion::note(options, formatted("the model has {} signatures, and only {} is converted",
                                        source.signatures.size(), in_quotes(source.signature)));
  }
  for (const TensorInfo& input : part.inputs) {
    if (input.metadata.mean.empty() && input.metadata.deviation.empty()) continue;
    conversion::note(options, formatted("the mean and deviation that the metadata gives for input "
                                        "{} are not written",
                                        in_quotes(input.name)));
  }
  for (const TensorInfo& output : part.outputs) {
    if (output.metadata.labels_file.empty()) continue;
    conversion::note(options,
                     formatted("the labels of output {} are not written", in_quotes(output.name)));
  }
}

}  // namespace

Model convert_model(const Model& model, const ConvertOptions& options) {
  Model result = conversion::fixed_part(model, options);
  note_omissions(model, result, options);
  try {
    if (options.channels_last) conversion::move_channels_last(result, options);
    const bool for_onert =
        options.format == FileFormat::kCircle || options.format == FileFormat::kNnpackage;
    bool has_widened = false;
    result.graph = with_static_control(*result.graph, [&](Graph& graph) {
      has_widened |= for_onert && widen_f16_weights(graph);
      optimize_portably(graph, options);
    });
    if (has_widened) conversion::note(options, "f16 weights become f32, which onert needs");
  } catch (const Error&) {
    rethrow_within(model.name);
  }
  describe(result.inputs, result.graph->inputs());
  describe(result.outputs, result.graph->outputs());
  result.graph = with_dynamic_control(*result.graph);
  return result;
}

}  // namespace twite
