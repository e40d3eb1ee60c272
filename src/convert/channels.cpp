// Finds the channels of a model's inputs and outputs, and moves them to the last axis.
#include <algorithm>
#include <deque>

#include "convert/steps.h"
#include "twite/ops.h"

namespace twite::conversion {
namespace {

using namespace ops;

bool is_windowed(const Node& node) {
  return node.as<Conv>() || node.as<TransposedConv>() || node.as<MaxPool>() ||
         node.as<AveragePool>();
}

// Whether each axis of the result means what it does in an operand of the same rank.
bool keeps_axes(const Node& node, int operand) {
  if (node.op().traits().elementwise || node.as<Concat>()) return true;
  return operand == 0 &&
         (node.as<Slice>() || node.as<Pad>() || node.as<Resize>() || node.as<Broadcast>() ||
          node.as<Softmax>() || node.as<Reduce>() || node.as<ArgReduce>() || node.as<Gather>() ||
          node.as<Lookup>() || node.as<Bitcast>() || node.as<Normalize>());
}

// By value: the axis that holds the channels of the nearest windowed operator, or else -1.
std::vector<int64_t> channel_axes(const Graph& graph) {
  std::vector<int64_t> axes(graph.num_values(), -1);
  std::deque<Value> reached;
  const auto mark = [&](Value value, int64_t axis) {
    if (axes[value.id()] >= 0 || value.constant()) return;
    axes[value.id()] = axis;
    reached.push_back(value);
  };
  // Carries what is known across a node, in either direction.
  const auto cross = [&](const Node* node, int operand, Value known) {
    if (node == nullptr || !node->is_static()) return;
    const bool forward = known == node->operand(operand);
    const Value other = forward ? node->result() : node->operand(operand);
    const int64_t axis = axes[known.id()];
    if (const auto* op = node->as<Transpose>()) {
      mark(other, (forward ? inverse_permutation(op->order) : op->order)[axis]);
    } else if (keeps_axes(*node, operand) && other.rank() == known.rank()) {
      mark(other, axis);
    }
  };

  for (const Node& node : graph.nodes()) {
    if (!node.is_static() || !is_windowed(node)) continue;
    for (const Value value : {node.operand(0), node.result()}) mark(value, value.rank() - 1);
  }
  for (; !reached.empty(); reached.pop_front()) {
    const Value value = reached.front();
    for (const auto& [user, index] : value.uses()) cross(user, index, value);
    const Node* producer = value.producer();
    for (int i = 0; producer && i < std::ssize(producer->operands()); ++i)
      cross(producer, i, value);
  }
  return axes;
}

}  // namespace

std::vector<int64_t> input_channel_axes(const Model& model) {
  const std::vector<int64_t> axes = channel_axes(*model.graph);
  std::vector<int64_t> found;
  for (const Value input : Values(model.graph->inputs()).first(model.inputs.size())) {
    found.push_back(axes[input.id()]);
  }
  return found;
}

void move_channels_last(Model& model, const ConvertOptions& options) {
  const Graph& source = *model.graph;
  const std::vector<int64_t> axes = channel_axes(source);
  const auto moves = [&](Value value) { return axes[value.id()] == 1 && value.rank() > 2; };
  bool any = false;
  const auto report = [&](std::string_view role, TensorInfo& info, Value before, Value after) {
    any = true;
    info.metadata.labels_file.clear();  // It named the axis that was last.
    note(options, formatted("{} {} has its channels last: {} became {}", role, in_quotes(info.name),
                            before.shape(), after.shape()));
  };

  const auto graph = std::make_shared<Graph>();
  std::vector<Value> arguments;
  for (const Value input : source.inputs()) {
    const size_t i = arguments.size();
    if (i < model.inputs.size() && moves(input)) {
      Graph scratch;
      const Value last = graph->add_input(to_channels_last(scratch.add_input(input.type())).type());
      report("input", model.inputs[i], input, last);
      arguments.push_back(to_channels_first(last));
    } else {
      arguments.push_back(graph->add_input(input.type()));
    }
  }
  for (size_t i = 0; const Value result : graph->append(source, arguments)) {
    const bool is_moved = i < model.outputs.size() && moves(source.outputs()[i]);
    graph->add_output(is_moved ? to_channels_last(result) : result);
    if (is_moved) report("output", model.outputs[i], result, graph->outputs().back());
    ++i;
  }
  if (!any) note(options, "no input or output has its channels first, so all keep their layout");
  model.graph = graph;
}

}  // namespace twite::conversion
