// Decides which nodes run on the device.
#pragma once

#include <unordered_map>

#include "runtime/partition.h"

namespace twite {

struct Placement {
  std::unordered_set<const Node*> on_device;             // An alias is where its operand is made.
  std::unordered_map<const Node*, std::string> reasons;  // Why a node is not.
};

Placement place(const Graph& graph, const Backends& backends);

}  // namespace twite
