// Copies of graphs. Nodes are added afresh, so types are inferred and composites expand.
#include <algorithm>

#include "twite/graph.h"

namespace twite {
namespace {

// Copies into `target` what computes `outputs` from `from`, whose places `to` takes.
std::vector<Value> copy(const Graph& source, Values from, Values to, Values outputs,
                        Graph& target) {
  require(from.size() == to.size(), "a graph of {} inputs was given {}", from.size(), to.size());
  std::vector<Value> copies(static_cast<size_t>(source.num_values()));
  for (size_t i = 0; i < from.size(); ++i) copies[from[i].id()] = to[i];

  std::vector<bool> wanted(copies.size());
  std::vector<const Node*> nodes;
  for (const Value output : outputs) wanted[output.id()] = true;
  for (auto node = source.nodes().rbegin(); node != source.nodes().rend(); ++node) {
    if (std::none_of(node->results().begin(), node->results().end(),
                     [&](Value result) { return wanted[result.id()] && !copies[result.id()]; })) {
      continue;
    }
    nodes.push_back(&*node);
    for (const Value operand : node->operands()) {
      if (operand) wanted[operand.id()] = true;
    }
  }

  const auto copies_of = [&](Values values) {
    std::vector<Value> result;
    for (const Value value : values) {
      if (value && !copies[value.id()]) {
        require(value.constant() != nullptr, "a value does not follow from the given inputs");
        copies[value.id()] = target.add_constant(value.constant());
      }
      result.push_back(value ? copies[value.id()] : Value());
    }
    return result;
  };
  std::reverse(nodes.begin(), nodes.end());
  for (const Node* node : nodes) {
    const bool has_origin = !node->origin()->layers.empty() || node->origin()->exact;
    const Graph::Scope scope(target, has_origin ? node->origin() : nullptr);
    try {
      const std::vector<Value> results = target.add(node->op(), copies_of(node->operands()));
      for (size_t i = 0; i < node->results().size(); ++i) {
        Value& copied = copies[node->result(i).id()];
        if (!copied) copied = results.at(i);
      }
    } catch (const Error&) {
      rethrow_within(to_string(*node));
    }
  }
  return copies_of(outputs);
}

}  // namespace

std::vector<Value> Graph::append(const Graph& source, Values inputs) {
  return copy(source, source.inputs(), inputs, source.outputs(), *this);
}

std::unique_ptr<Graph> specialize(const Graph& source, Types inputs,
                                  std::span<const Constant::Ptr> contents) {
  auto graph = std::make_unique<Graph>();
  std::vector<Value> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value input = graph->add_input(inputs[i]);
    values.push_back(i < contents.size() && contents[i] ? graph->add_constant(contents[i]) : input);
  }
  for (const Value output : graph->append(source, values)) graph->add_output(output);
  return graph;
}

std::unique_ptr<Graph> extract(const Graph& source, Values inputs, Values outputs) {
  auto graph = std::make_unique<Graph>();
  for (const Value input : inputs) graph->add_input(input.type());
  for (const Value output : copy(source, inputs, graph->inputs(), outputs, *graph)) {
    graph->add_output(output);
  }
  return graph;
}

}  // namespace twite
