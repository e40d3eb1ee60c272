#include "runtime/placement.h"

#include <algorithm>

#include "backends/pins.h"
#include "runtime/partition.h"

namespace twite {
namespace {

// A host streams memory about this many times as fast as it copies to a device, and gets through
// this many bytes while it waits for one to answer.
constexpr size_t kStreamedPerCopied = 4;
constexpr size_t kStreamedPerWait = size_t{128} << 10U;

// The nodes that were meant for the device and cannot run there.
class Fallbacks {
 public:
  void add(const std::string& node, const Pin* pin, std::string_view reason) {
    if (pin != nullptr) {
      unsupported("the pin {} puts {} on opencl, but {}", in_quotes(pin->layers), node, reason);
    }
    const std::string line = formatted("\n  {}: {}", node, reason);
    if (seen_.insert(line).second) lines_ += line;
  }

  void refuse() const {
    if (lines_.empty()) return;
    unsupported("strict placement refuses what would fall back to the CPU:{}", lines_);
  }

 private:
  std::unordered_set<std::string> seen_;  // A layer may have become many nodes.
  std::string lines_;
};

// Nodes on the device that pass values to one another, and to none of the others there.
struct Island {
  std::vector<const Node*> nodes;
  std::unordered_set<int> crossing;  // Values that would be copied.
  size_t crossing_bytes = 0;
  bool borders_host = false;  // It has a node of the host's for a neighbour.
};

Island explore(const Node& start, const Placement& placement,
               const std::vector<std::vector<const Node*>>& ends,
               std::unordered_set<const Node*>& seen) {
  Island island{{&start}};
  for (size_t i = 0; i < island.nodes.size(); ++i) {
    for (const auto* values : {&island.nodes[i]->operands(), &island.nodes[i]->results()}) {
      for (const Value value : *values) {
        const int id = root_of(value).id();
        for (const Node* end : ends[id]) {
          if (placement.on_device.contains(end)) {
            if (seen.insert(end).second) island.nodes.push_back(end);
            continue;
          }
          island.borders_host = island.borders_host || end != nullptr;
          if (island.crossing.insert(id).second) island.crossing_bytes += value.type().bytes();
        }
      }
    }
  }
  return island;
}

bool is_worth_copies(const Island& island, const Placement& placement) {
  size_t bytes = 0;
  for (const Node* node : island.nodes) {
    if (!placement.is_movable(*node) || multiply_adds(*node) > 0) return true;
    for (const Value result : node->results()) bytes += result.type().bytes();
  }
  return bytes > kStreamedPerWait + kStreamedPerCopied * island.crossing_bytes;
}

bool has_halves(const Node& node) {
  const auto is_half = [](Value value) { return value && value.dtype() == DType::kF16; };
  return std::ranges::any_of(node.operands(), is_half) ||
         std::ranges::any_of(node.results(), is_half);
}

}  // namespace

void Placement::move_to_host(const Node& node, std::string reason) {
  on_device.erase(&node);
  reasons[&node] = std::move(reason);
}

Lowering Placement::lowering(const Graph& graph, WeightCache& weights, int threads) const {
  // No other step may absorb the nodes that are on the reference.
  Lowering result{weights, threads, on_reference, on_device, float_factors};
  for (const Node& node : graph.nodes()) {
    if (is_alias(node) && result.on_device.contains(node.operand(0).producer())) {
      result.on_device.insert(&node);
    }
  }
  return result;
}

Placement place(const SplitGraph& stage, const Backends& backends, BackendKind usual,
                std::span<const Pin> pins, bool strict) {
  Placement placement{.float_factors = backends.float_factors};
  Fallbacks fallbacks;
  if (!backends.device && pins.empty()) return placement;
  for (const Node& node : stage.head->nodes()) {
    if (has_nothing_to_do(node)) continue;
    const Pin* pin = find_pin(pins, *node.origin(), node.op());
    const BackendKind wanted = pin != nullptr ? pin->backend : usual;
    if (pin != nullptr) placement.pinned.insert(&node);
    if (wanted == BackendKind::kReference) placement.on_reference.insert(&node);
    if (wanted != BackendKind::kOpenCl) {
      if (!backends.device) continue;
      placement.reasons[&node] = pin != nullptr
                                     ? formatted("it is pinned by {}", in_quotes(pin->layers))
                                     : "it is not pinned to the device";
    } else if (const auto refusal =
                   node.is_exact() ? "it is a float step of an integer operator, defined in f64"
                                   : backends.device->validate(node)) {
      fallbacks.add(to_string(node), pin, *refusal);
      placement.reasons[&node] = *refusal;
    } else {
      placement.on_device.insert(&node);
      if (has_halves(node) && backends.host.front()->validate(node)) {
        placement.slow_on_host.insert(&node);
      }
    }
  }
  // Loops and branches only direct the work, and their bodies are placed in their turn.
  for (const DynamicCall& call : stage.rest.calls) {
    const Pin* pin = find_pin(pins, *call.origin, call.op);
    if ((pin != nullptr ? pin->backend : usual) == BackendKind::kOpenCl &&
        call.op.attributes().subgraphs().empty()) {
      fallbacks.add(call.label, pin, "the size of its result depends on the data");
    }
  }
  if (strict) fallbacks.refuse();
  return placement;
}

void absorb_islands(const Graph& graph, Placement& placement) {
  if (placement.on_device.empty() || placement.reasons.empty()) return;
  const std::vector<std::vector<const Node*>> ends = ends_of_values(graph);
  std::unordered_set<const Node*> seen;
  for (const Node& node : graph.nodes()) {
    if (!placement.on_device.contains(&node) || !seen.insert(&node).second) continue;
    const Island island = explore(node, placement, ends, seen);
    if (!island.borders_host || is_worth_copies(island, placement)) continue;
    for (const Node* member : island.nodes) {
      placement.move_to_host(*member, "it is cheaper than the copies to the device and back");
    }
  }
}

}  // namespace twite
