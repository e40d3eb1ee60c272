// Gives each node of a static graph to a back end.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/placement.h"

namespace twite {

// Whose memory a tensor is in.
enum class Side : uint8_t { kHost, kDevice };

struct AssignedStep : Step {
  std::string_view backend;
  // It only moves one node's operands to its result, so a view could stand in for it. The
  // reference's steps never do: they are what views are checked against.
  bool is_plain_copy = false;
  Side reads = Side::kHost, writes = Side::kHost;  // They differ in a transfer, which has no nodes.
};

// Whether the node's result can be its operand's memory, with no step.
bool is_alias(const Node& node);

// Whether it needs no step: it is an alias, or its results are empty.
bool has_nothing_to_do(const Node& node);

// The value whose memory this one is.
Value root_of(Value value);

// By its id, the nodes with work to do that make or read each root value, where null stands for the
// graph's caller. Constants have none.
std::vector<std::vector<const Node*>> ends_of_values(const Graph& graph);

int64_t multiply_adds(const Node& node);

// The steps, in an order in which they can run.
std::vector<AssignedStep> partition(const Graph& graph, const Backends& backends,
                                    const Placement& placement, Lowering& lowering);

}  // namespace twite
