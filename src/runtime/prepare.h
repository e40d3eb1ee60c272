// Takes a graph as far as the partition, through the cache if there is one.
#pragma once

#include <span>

#include "backends/backend.h"
#include "base/store.h"
#include "runtime/stage.h"
#include "twite/passes.h"

namespace twite {

struct Rewrites {
  const OptimizeOptions& options;  // A store serves only one set of them.
  const Backend& backend;
};

// Specialises and splits `graph`, optimises the head and has the back end prepare it. `store`,
// unless it is null, keeps the outcome of those rewrites.
SplitGraph prepare_stage(const Graph& graph, Types inputs, std::span<const Constant::Ptr> contents,
                         const Rewrites& rewrites, Store* store);

}  // namespace twite
