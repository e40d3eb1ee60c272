// A composite operator written as a function.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// Importers turn each source layer into one of these, so the code that lowers a layer sees only
// static shapes, however dynamic the model is. `lower` may run again for each new shape, on any
// thread, so it must own what it captures and change none of it.
struct Composite {
  static constexpr std::string_view kName = "composite";
  static constexpr Traits kTraits = {.min_operands = 0, .max_operands = Traits::kAny};

  std::string label;
  int results = 1;
  std::function<std::vector<Value>(Graph&, Values)> lower;

  void describe(Attributes& attributes) const { attributes("of", in_quotes(label)); }
  int num_results() const { return results; }
  std::vector<Value> expand(Graph& graph, Values operands) const { return lower(graph, operands); }
};

}  // namespace twite::ops
#pragma GCC visibility pop
