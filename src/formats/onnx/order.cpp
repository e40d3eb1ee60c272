#include "formats/onnx/order.h"

#include <unordered_map>
#include <unordered_set>

#include "twite/error.h"

namespace twite::onnx {
namespace {

void append_free_names(const proto::Graph& graph, proto::Names& names) {
  std::unordered_set<std::string_view> seen = {""};
  for (const auto& input : graph.inputs) seen.insert(input.name);
  for (const auto& initializer : graph.initializers) seen.insert(initializer.name);
  for (const auto& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  const auto use = [&](std::string_view name) {
    if (seen.insert(name).second) names.push_back(name);
  };
  for (const auto& node : graph.nodes) {
    for (const std::string_view name : names_read(node)) use(name);
  }
  for (const auto& output : graph.outputs) use(output.name);
}

}  // namespace

proto::Names captured_names(const proto::Node& node) {
  proto::Names names;
  for (const auto& attribute : node.attributes) {
    for (const auto& graph : attribute.graphs) append_free_names(graph, names);
  }
  return names;
}

proto::Names names_read(const proto::Node& node) {
  proto::Names names = captured_names(node);
  names.insert(names.begin(), node.inputs.begin(), node.inputs.end());
  return names;
}

std::vector<const proto::Node*> running_order(const proto::Graph& graph) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string_view name : graph.nodes[i].outputs) producers.emplace(name, i);
  }
  producers.erase("");

  // Depth first, on a stack of our own: a chain may be as long as the file.
  enum class State : uint8_t { kNew, kOpen, kPlaced };
  std::vector<State> states(graph.nodes.size());
  std::vector<size_t> stack;
  for (size_t i = graph.nodes.size(); i-- > 0;) stack.push_back(i);
  std::vector<const proto::Node*> order;
  while (!stack.empty()) {
    const proto::Node& node = graph.nodes[stack.back()];
    State& state = states[stack.back()];
    if (state != State::kNew) {
      if (std::exchange(state, State::kPlaced) == State::kOpen) order.push_back(&node);
      stack.pop_back();
      continue;
    }
    state = State::kOpen;
    for (const std::string_view name : names_read(node)) {
      const auto producer = producers.find(name);
      if (producer == producers.end()) continue;
      if (states[producer->second] == State::kOpen) fail("{} depends on itself", in_quotes(name));
      stack.push_back(producer->second);
    }
  }
  return order;
}

}  // namespace twite::onnx
