#include "runtime/stage.h"

#include <algorithm>

namespace twite {
namespace {

bool can_be_evaluated(const Node& node) {
  return node.op().kind() == Op::Kind::kDynamic &&
         std::all_of(node.operands().begin(), node.operands().end(),
                     [](Value operand) { return operand.type().is_static(); });
}

bool belongs_to_rest(const Use& use) {
  return use.user == nullptr || (!use.user->is_static() && !can_be_evaluated(*use.user));
}

bool is_needed(const Use& use) {
  return use.user != nullptr &&
         std::count(use.user->needed().begin(), use.user->needed().end(), use.index) > 0;
}

// The values that the head computes for the rest. Constants need no passing: both parts copy them.
std::vector<Value> frontier_of(const Graph& graph) {
  std::vector<Value> values = graph.inputs();
  for (const Node& node : graph.nodes()) {
    if (node.is_static()) values.insert(values.end(), node.results().begin(), node.results().end());
  }
  std::erase_if(values, [](Value value) {
    return value.constant() ||
           std::none_of(value.uses().begin(), value.uses().end(), belongs_to_rest);
  });
  return values;
}

}  // namespace

SplitGraph split_stage(std::unique_ptr<Graph> graph) {
  graph->erase_unused();
  if (std::all_of(graph->nodes().begin(), graph->nodes().end(),
                  [](const Node& node) { return node.is_static(); })) {
    return {std::move(graph)};
  }

  std::vector<Value> head_outputs = frontier_of(*graph);
  std::vector<Value> rest_inputs = head_outputs;
  Continuation rest{.num_passed = head_outputs.size()};
  for (const Node& node : graph->nodes()) {
    if (!can_be_evaluated(node)) continue;
    rest.calls.push_back(
        {node.op(), to_string(node), head_outputs.size(), node.operands().size(), node.origin()});
    head_outputs.insert(head_outputs.end(), node.operands().begin(), node.operands().end());
    rest_inputs.insert(rest_inputs.end(), node.results().begin(), node.results().end());
  }
  for (size_t i = 0; i < rest_inputs.size(); ++i) {
    const std::vector<Use>& uses = rest_inputs[i].uses();
    if (std::any_of(uses.begin(), uses.end(), is_needed)) rest.needed.push_back(i);
  }
  require(!rest.needed.empty() || !rest.calls.empty(), "the graph's shapes cannot be worked out");
  rest.graph = extract(*graph, rest_inputs, graph->outputs());
  return {extract(*graph, graph->inputs(), head_outputs), std::move(rest)};
}

}  // namespace twite
