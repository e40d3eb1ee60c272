#include "backends/pins.h"

#include <algorithm>

#include <fnmatch.h>

namespace twite {
namespace {

bool matches(const Pin& pin, const Origin& origin, const Op& op) {
  std::string pattern;
  for (const char c : pin.layers) {
    if (c == '\\' || c == '?' || c == '[') pattern += '\\';  // Layers' names have these.
    pattern += c;
  }
  const auto fits = [&](std::string_view name) {
    return fnmatch(pattern.c_str(), std::string(name).c_str(), 0) == 0;
  };
  if (origin.layers.empty()) return fits(op.name());
  return std::any_of(origin.layers.begin(), origin.layers.end(), [&](const Layer& layer) {
    return fits(layer.name) || fits(layer.op.substr(0, layer.op.find(',')));  // Less its version.
  });
}

bool matches(const Pin& pin, const Graph& graph) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [&](const Node& node) {
    const Attributes attributes = node.op().attributes();
    return matches(pin, *node.origin(), node.op()) ||
           std::any_of(attributes.subgraphs().begin(), attributes.subgraphs().end(),
                       [&](const Graph* subgraph) { return matches(pin, *subgraph); });
  });
}

}  // namespace

const Pin* find_pin(std::span<const Pin> pins, const Origin& origin, const Op& op) {
  const auto last = std::find_if(pins.rbegin(), pins.rend(),
                                 [&](const Pin& pin) { return matches(pin, origin, op); });
  return last == pins.rend() || last->backend == BackendKind::kAuto ? nullptr : &*last;
}

void require_matches(std::span<const Pin> pins, const Graph& graph) {
  for (const Pin& pin : pins) {
    require(matches(pin, graph), "the pin {} matches no layer and no operator",
            in_quotes(pin.layers));
  }
}

}  // namespace twite
