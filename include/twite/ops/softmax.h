// Softmax along one axis.
#pragma once

#include <optional>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// exp(beta * x) over its sum, or the logarithm of that.
struct Softmax {
  static constexpr std::string_view kName = "softmax";
  static constexpr Traits kTraits = {.lazy = true};

  int axis = 0;
  float beta = 1;
  bool log = false;
  std::optional<Element> output;  // For a quantized input; by default, the same.

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
