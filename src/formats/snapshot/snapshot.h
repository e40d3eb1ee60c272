// Saves what rewrites have made of a graph, so that a later process need not repeat them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "twite/graph.h"

namespace twite::snapshot {

// A graph as it was before the rewrites. A snapshot holds none of the baseline's constants, and of
// those derived from them only the derivations, so all come back lazy and with the same digests.
class Baseline {
 public:
  // Nothing unless every operator is one of the library's pure primitives.
  static std::optional<Baseline> of(const Graph& graph);

  // Covers types, operators, attributes, origins and constants, and is the same in every process.
  const Digest& digest() const { return digest_; }

  std::optional<std::string> save(const Graph& rewritten) const;  // Nothing, likewise.

  // Takes what a baseline with the same digest saved. Nodes are checked as any new ones are.
  std::unique_ptr<Graph> restore(std::span<const std::byte> snapshot) const;

 private:
  Digest digest_;
  std::vector<Constant::Ptr> constants_;
};

}  // namespace twite::snapshot
