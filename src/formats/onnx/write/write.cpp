#include "formats/onnx/write/write.h"

#include <algorithm>

#include "formats/decompose.h"
#include "formats/onnx/write/writer.h"

namespace twite::onnx {
namespace {

using namespace ops;

// These are taken apart early, so that their steps may share the layout of their neighbours.
bool is_lacking(const Node& node) {
  if (const auto* op = node.as<Normalize>()) {
    return !op->centred || node.result().shape().slice(op->last).product() != 1;
  }
  if (const auto* op = node.as<Lstm>()) return op->cell_clamp != Clamp();
  return node.as<Attention>() != nullptr;
}

void put_channels_first(Graph& graph) {
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    const bool is_windowed =
        visit<Conv, TransposedConv, MaxPool, AveragePool>(node.op(), [](const auto&) {});
    if (!is_windowed || !node.is_static() || node.result().constant()) continue;
    const Graph::Scope scope(graph, node);
    std::vector<Value> operands = node.operands();
    operands[0] = to_channels_first(operands[0]);
    graph.replace(node.result(), to_channels_last(emit(ChannelsFirst{node.op()}, operands)));
  }
  graph.erase_unused();
}

Layer layer_of(const Node& node) {
  const bool has_source = !node.origin()->layers.empty();
  const std::string op(node.op().name());
  return has_source ? node.origin()->layers[0] : Layer{op, op};
}

std::vector<Blocker> readers_of_state(const Model& model) {
  std::vector<Blocker> blockers;
  const std::string reason = "it keeps state between runs, which ONNX cannot";
  for (const Value state : std::span(model.graph->inputs()).subspan(model.inputs.size())) {
    const Node* reader = state.uses().empty() ? nullptr : state.uses()[0].user;
    blockers.push_back({reader ? layer_of(*reader) : Layer{"state", "variable"}, reason});
  }
  return blockers;
}

std::vector<Blocker> write_nodes(Writer& w, const Graph& graph) {
  std::vector<const Node*> nodes;  // Those that are there now: writing adds more.
  for (const Node& node : graph.nodes()) nodes.push_back(&node);
  const auto is_sized = [](Value x) { return !x || x.type().is_static(); };
  std::vector<Blocker> blockers;
  for (const Node* node : nodes) {
    // Of the nodes whose sizes depend on data, the first is to blame.
    if (!std::all_of(node->operands().begin(), node->operands().end(), is_sized)) continue;
    if (node->result().constant()) continue;
    w.begin_layer(layer_of(*node).name);
    try {
      if (!node->is_static()) unsupported("its sizes or its course depend on the data");
      w.write(*node);
    } catch (const Unsupported& error) {
      blockers.push_back({layer_of(*node), error.what()});
      for (const Value result : node->results()) w.set_stored(result, w.scalar(DType::kF32, 0));
    }
  }
  return blockers;
}

}  // namespace

Exported write(const Model& model, const std::function<void(Graph&)>& tidy) {
  if (!model.initial_state.empty()) return {.blockers = readers_of_state(model)};
  const std::unique_ptr<Graph> graph =
      extract(*model.graph, model.graph->inputs(), model.graph->outputs());
  decompose(*graph, is_lacking);
  put_channels_first(*graph);
  tidy(*graph);

  Writer w;
  for (size_t i = 0; const Value input : graph->inputs()) {
    const std::string& name = model.inputs.at(i++).name;
    require(input.type().is_static(), "input {} has no fixed shape", in_quotes(name));
    w.set_stored(input, w.input(name, input.type()));
  }
  std::vector<Blocker> blockers = write_nodes(w, *graph);
  if (!blockers.empty()) return {.blockers = std::move(blockers)};
  w.begin_layer("");
  for (size_t i = 0; const Value output : graph->outputs()) {
    w.output(model.outputs.at(i++).name, output.type(), w.stored(output));
  }
  return {std::move(w).serialize()};
}

}  // namespace twite::onnx
