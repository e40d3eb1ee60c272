// Gives each node of a static graph to a back end.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backends/backend.h"

namespace twite {

// In order of preference. The last is the reference, which takes whatever the others decline.
using Backends = std::vector<std::unique_ptr<Backend>>;

struct AssignedStep : Step {
  std::string_view backend;
  // It only moves one node's operands to its result, so a view could stand in for it. The
  // reference's steps never do: they are what views are checked against.
  bool is_plain_copy = false;
};

// Whether the node's result can be its operand's memory, with no step.
bool is_alias(const Node& node);

// The value whose memory this one is.
Value root_of(Value value);

// The steps, in the order in which they run. Aliases and nodes with empty results get none.
std::vector<AssignedStep> partition(const Graph& graph, const Backends& backends,
                                    Lowering& lowering);

}  // namespace twite
