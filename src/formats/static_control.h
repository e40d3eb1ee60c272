// Control flow with static types. In a graph, all that follows an If or a Loop waits for data to
// learn its types, but a file must declare them.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "twite/graph.h"

namespace twite {

std::vector<Type> types_of(Values values);

// These are only for writers: they cannot run. Each takes a bool scalar first.
struct StaticControl {
  static constexpr Traits kTraits = {.max_operands = Traits::kAny, .pure = false};

  [[noreturn]] static void reference(Inputs in, Outputs out);
};

// An If whose branches give the same types.
struct StaticIf : StaticControl {
  static constexpr std::string_view kName = "static_if";

  std::shared_ptr<const Graph> if_true;
  std::shared_ptr<const Graph> if_false;

  void describe(Attributes& attributes) const;
  int num_results() const { return static_cast<int>(if_true->outputs().size()); }
  std::vector<Type> infer(Types in) const;
};

// A Loop that collects nothing, and whose carried values keep their types.
struct StaticLoop : StaticControl {
  static constexpr std::string_view kName = "static_loop";

  std::shared_ptr<const Graph> body;

  void describe(Attributes& attributes) const;
  int num_results() const { return static_cast<int>(body->outputs().size()) - 1; }
  std::vector<Type> infer(Types in) const;
};

// A copy in which every If and Loop is static whose results' types do not depend on data, and so is
// what follows. An If with a branch that the shapes rule out becomes its other branch, which fails
// if the condition is wrong. `finish` gets each graph that is made, the innermost first.
std::unique_ptr<Graph> with_static_control(const Graph& source,
                                           const std::function<void(Graph&)>& finish = {});

// The way back, to a graph that runs.
std::unique_ptr<Graph> with_dynamic_control(const Graph& source);

// Adds an Lstm or a Gru as a StaticLoop over single steps.
std::vector<Value> loop_over_steps(const Op& recurrent, Values operands);

}  // namespace twite
