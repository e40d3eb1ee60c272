// Decides which nodes run on the device, by rule. race.h does so by measuring.
#pragma once

#include <unordered_map>

#include "runtime/backends.h"
#include "runtime/stage.h"

namespace twite {

// The sets hold only nodes that need a step.
struct Placement {
  std::unordered_set<const Node*> on_device;
  std::unordered_set<const Node*> on_reference;  // Whatever other kernels there are for them.
  std::unordered_set<const Node*> pinned;
  std::unordered_set<const Node*> slow_on_host;  // In f16, which only the reference would take.
  std::unordered_map<const Node*, std::string> reasons;  // Why a node is not on the device.
  DType float_factors = DType::kF32;

  bool is_movable(const Node& node) const {
    return on_device.contains(&node) && !pinned.contains(&node) && !slow_on_host.contains(&node);
  }
  void move_to_host(const Node& node, std::string reason);

  // What back ends are told. To them, an alias is where its operand is made.
  Lowering lowering(const Graph& graph, WeightCache& weights, int threads) const;
};

// Puts each node on the back end that it is pinned to, or else on `usual` if that can run it.
// Throws if a pin cannot be honoured or, when `strict`, if any other node cannot be on the device.
Placement place(const SplitGraph& stage, const Backends& backends, BackendKind usual,
                std::span<const Pin> pins, bool strict);

// Moves groups of cheap nodes to the host if they would cost more to copy to and fro than to run.
void absorb_islands(const Graph& graph, Placement& placement);

}  // namespace twite
