// Operators that own subgraphs. A subgraph's inputs may have unknown types: it is specialised to
// the values that it gets.
#pragma once

#include <memory>
#include <vector>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// (condition, arguments...): the results of one branch, which takes the arguments. Only the
// branch that is taken becomes part of a plan, so the other's shapes need not work out.
struct If {
  static constexpr std::string_view kName = "if";
  static constexpr Traits kTraits = {.max_operands = Traits::kAny};

  std::shared_ptr<const Graph> if_true;
  std::shared_ptr<const Graph> if_false;

  void describe(Attributes& attributes) const;
  int num_results() const { return static_cast<int>(if_true->outputs().size()); }
  std::vector<Value> expand(Graph& graph, Values operands) const;
};

// (condition, carried..., invariants...): runs the body while the condition holds.
//
// The body takes (trip number as an int64 scalar, carried..., invariants...) and returns (next
// condition, next carried..., collected...). Carried values may change shape from trip to trip.
// The results are the last carried values, then each collected one stacked along a new first axis.
struct Loop {
  static constexpr std::string_view kName = "loop";
  static constexpr Traits kTraits = {.max_operands = Traits::kAny};
  static constexpr int64_t kMaxTrips = 1'000'000;

  std::shared_ptr<const Graph> body;
  int carried = 0;
  std::vector<Type> collected;  // What is known of each, for a loop that makes no trip.

  void describe(Attributes& attributes) const;
  int num_results() const { return static_cast<int>(body->outputs().size()) - 1; }
  std::vector<Tensor> evaluate(Inputs in, GraphRunner& runner) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
