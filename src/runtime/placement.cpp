#include "runtime/placement.h"

namespace twite {

Placement place(const Graph& graph, const Backends& backends) {
  Placement placement;
  if (!backends.device) return placement;
  for (const Node& node : graph.nodes()) {
    if (has_nothing_to_do(node)) {
      if (is_alias(node) && placement.on_device.contains(node.operand(0).producer())) {
        placement.on_device.insert(&node);
      }
    } else if (node.origin()->exact) {
      placement.reasons[&node] = "it is a float step of an integer operator, defined in f64";
    } else if (std::optional<std::string> reason = backends.device->validate(node)) {
      placement.reasons[&node] = std::move(*reason);
    } else {
      placement.on_device.insert(&node);
    }
  }
  return placement;
}

}  // namespace twite
