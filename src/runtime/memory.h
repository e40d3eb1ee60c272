// Gives every tensor of a static graph a place.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/arena.h"
#include "runtime/partition.h"

namespace twite {

struct Location {
  enum class Kind : uint8_t { kArena, kCaller, kConstant };

  Kind kind = Kind::kArena;
  size_t index = 0;   // Which constant, or which of the graph's inputs and then outputs.
  size_t offset = 0;  // In bytes.

  Location operator+(size_t bytes) const { return {kind, index, offset + bytes}; }
};

// Where a step reads and writes.
struct Operands {
  std::vector<Location> inputs, outputs;
  Location scratch;
};

struct MemoryLayout {
  // Unless they are bound, outputs are in the arena, so they outlast the caller's inputs. After the
  // last step, those whose source is elsewhere must be copied.
  struct Output {
    Location source, target;
  };

  std::vector<std::optional<Operands>> steps;  // Nothing for a copy that a view makes needless.
  std::vector<Output> outputs;
  std::vector<const Constant*> constants;
  ArenaSize arena;
};

// Where a graph's inputs and outputs are.
struct Boundary {
  Side side = Side::kHost;
  bool binds_outputs = false;  // The caller gives their memory. Each is then a step's own result.
};

// For what the steps read and write on one side.
MemoryLayout lay_out_memory(const Graph& graph, std::span<const AssignedStep> steps, Side side,
                            Boundary boundary);

}  // namespace twite
