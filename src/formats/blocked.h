// What is left in a graph of a layer that cannot run.
#pragma once

#include "twite/model.h"

namespace twite {

// (the layer's operands..., the graph inputs that stand in for its results...). It only records
// how the layer was connected, for pictures and cuts. Nothing uses its one result.
struct Blocked {
  static constexpr std::string_view kName = "blocked";
  static constexpr Traits kTraits = {
      .min_operands = 0, .max_operands = Traits::kAny, .pure = false};

  size_t operands = 0;
  std::vector<Blocker> blockers;  // Its own, and those in its subgraphs.

  std::vector<Tensor> evaluate(Inputs /*in*/, GraphRunner& /*runner*/) const {
    unsupported("the layer cannot run");
  }
};

}  // namespace twite
