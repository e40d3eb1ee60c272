#include "explain/diagram.h"

#include <algorithm>

#include "formats/blocked.h"
#include "runtime/partition.h"

namespace twite::explain {
namespace {

constexpr size_t kNone = SIZE_MAX;

std::string brief(const Type& type) {
  return type.ranked ? to_string(Type{type.dtype(), type.shape}) : "";
}

}  // namespace

Diagram::Diagram(const Model& model) {
  const auto add_port = [&](std::span<const TensorInfo> ports, size_t index, Box::Kind kind) {
    if (index >= ports.size()) return kNone;  // It is state.
    const char* op = kind == Box::Kind::kInput ? "input" : "output";
    boxes_.push_back({{ports[index].name, op}, kind, brief(ports[index].type)});
    return boxes_.size() - 1;
  };
  if (model.graph) {
    add_graph(
        *model.graph, [&](size_t i) { return add_port(model.inputs, i, Box::Kind::kInput); },
        [&](size_t i) { return add_port(model.outputs, i, Box::Kind::kOutput); });
  }
  for (const Blocker& blocker : model.blockers) {
    const size_t box = box_for(blocker.layer);
    boxes_[box].kind = Box::Kind::kBlocker;
  }
}

std::vector<size_t> Diagram::find(std::span<const Layer> layers) const {
  std::vector<size_t> found;
  for (const Layer& layer : layers) {
    const auto entry = by_layer_.find({layer.name, layer.op});
    if (entry != by_layer_.end()) found.push_back(entry->second);
  }
  return found;
}

size_t Diagram::box_for(const Layer& layer) {
  const auto [entry, is_new] = by_layer_.try_emplace({layer.name, layer.op}, boxes_.size());
  if (is_new) boxes_.push_back({layer});
  return entry->second;
}

void Diagram::connect(size_t source, size_t target) {
  if (source == kNone || target == kNone || source == target) return;
  std::vector<size_t>& sources = boxes_[target].sources;
  if (std::count(sources.begin(), sources.end(), source) == 0) sources.push_back(source);
}

// Inputs and outputs get their boxes when they are first met, which keeps their arrows short.
void Diagram::add_graph(const Graph& graph, const std::function<size_t(size_t)>& box_of_input,
                        const std::function<size_t(size_t)>& box_of_output) {
  if (std::count(drawn_.begin(), drawn_.end(), &graph) > 0) return;
  drawn_.push_back(&graph);
  std::vector<size_t> makers(graph.num_values(), kNone);
  std::vector<size_t> unmet(graph.num_values(), kNone);  // Positions among the inputs.
  for (size_t i = 0; const Value input : graph.inputs()) unmet[input.id()] = i++;
  const auto maker_of = [&](Value value) {
    if (!value) return kNone;
    const size_t input = std::exchange(unmet[value.id()], kNone);
    return input == kNone ? makers[value.id()] : makers[value.id()] = box_of_input(input);
  };

  for (const Node& node : graph.nodes()) {
    if (!node.results().empty() && node.result().constant()) continue;
    const auto* blocked = node.as<Blocked>();
    const Values all = node.operands();
    const Values operands = blocked ? all.first(blocked->operands) : all;
    const Values results = blocked ? all.subspan(blocked->operands) : Values(node.results());
    for (const Value operand : operands) maker_of(operand);

    const std::vector<Layer>& layers = node.origin()->layers;
    const size_t box = box_for(
        layers.empty() ? Layer{formatted("%{}", boxes_.size()), std::string(node.op().name())}
                       : layers.front());
    for (const Value operand : operands) connect(maker_of(operand), box);
    for (const Value result : results) {
      makers[result.id()] = box;
      unmet[result.id()] = kNone;
    }
    if (!results.empty()) boxes_[box].type = brief(results.front().type());
    if (node.is_static()) boxes_[box].multiply_adds += multiply_adds(node);

    const Attributes attributes = node.op().attributes();
    for (const Graph* body : attributes.subgraphs()) {
      add_graph(*body, [&](size_t) { return box; }, [](size_t) { return kNone; });
    }
  }
  for (const Value input : graph.inputs()) maker_of(input);
  for (size_t i = 0; const Value output : graph.outputs()) {
    connect(maker_of(output), box_of_output(i++));
  }
}

std::string shortened(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  const auto boundary = [&](size_t at) {  // Of a character, if the text is UTF-8.
    for (int i = 0; i < 3 && (static_cast<uint8_t>(text[at]) & 0xC0U) == 0x80; ++i) --at;
    return at;
  };
  return formatted("{}...{}", text.substr(0, boundary(bytes / 3)),
                   text.substr(boundary(text.size() - bytes / 2)));
}

}  // namespace twite::explain
