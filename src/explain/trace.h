// What the reference computes for the values of a static graph.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "twite/graph.h"

namespace twite::explain {

struct Datum {
  using Ptr = std::shared_ptr<const Datum>;
  static Ptr of(Tensor tensor);

  Tensor tensor;
  Digest digest;  // Of its type and contents.
};

// Runs reference kernels. It repeats no work whose results someone still holds, so a graph that is
// much like another costs little more. Even random numbers are thus drawn only once.
class Reference {
 public:
  // `operands` is null where the operand is a constant.
  std::vector<Datum::Ptr> compute(const Node& node, std::span<const Datum::Ptr> operands);

 private:
  std::unordered_map<Digest, std::weak_ptr<const Datum>, Digest::Hash> results_;
};

// Values are computed when they are asked for, so the graph may change in between.
class Trace {
 public:
  Trace(Reference& reference, const Graph& graph, Inputs inputs);

  Datum::Ptr operator[](Value value);
  std::vector<Tensor> tensors(Values values);
  std::vector<Datum::Ptr> operands_of(const Node& node);  // Null for constants.

  void run(const Node& node, std::span<const Datum::Ptr> operands);  // On these, not its own.
  void forget_after(Value value);                                    // What follows from it.
  void forget_all_but(Values inputs);

 private:
  Reference* reference_;
  std::unordered_map<int, Datum::Ptr> data_;  // By the values' ids.
};

}  // namespace twite::explain
