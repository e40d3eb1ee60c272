// Gives every tensor of a static graph a place.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/arena.h"
#include "runtime/partition.h"

namespace twite {

struct Location {
  enum class Kind : uint8_t { kArena, kInput, kConstant };

  Kind kind = Kind::kArena;
  size_t index = 0;   // Which input or constant.
  size_t offset = 0;  // In bytes.

  Location operator+(size_t bytes) const { return {kind, index, offset + bytes}; }
};

// Where a step reads and writes. What it writes is always in the arena.
struct Operands {
  std::vector<Location> inputs, outputs;
  Location scratch;
};

struct MemoryLayout {
  // Outputs are in the arena, so they outlast the caller's inputs. After the last step, those
  // whose source is elsewhere must be copied.
  struct Output {
    Location source, target;
  };

  std::vector<std::optional<Operands>> steps;  // Nothing for a copy that a view makes needless.
  std::vector<Output> outputs;
  std::vector<const Constant*> constants;
  ArenaSize arena;
};

// For what the steps read and write on one side. The graph's inputs and outputs are on the host.
MemoryLayout lay_out_memory(const Graph& graph, std::span<const AssignedStep> steps, Side side);

}  // namespace twite
