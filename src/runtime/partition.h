// Gives each node of a static graph to a back end.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "backends/opencl/backend.h"

namespace twite {

struct Backends {
  std::unique_ptr<DeviceBackend> device;  // May be null.
  // In order of preference. The last is the reference, which takes whatever the others decline.
  std::vector<std::unique_ptr<Backend>> host;

  const Backend& preferred() const { return device ? *device : *host.front(); }
};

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

// The steps, in the order in which they run. The device gets the nodes in `lowering.on_device`.
std::vector<AssignedStep> partition(const Graph& graph, const Backends& backends,
                                    Lowering& lowering);

}  // namespace twite
