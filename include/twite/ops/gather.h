// Operators that read elements at computed positions.
#pragma once

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// (data, indices): replaces `axis` of the data with the axes of the indices. The first
// `batch_dims` axes are shared by both. A negative index counts from the end, and one out of
// range is an error.
struct Gather {
  static constexpr std::string_view kName = "gather";
  static constexpr Traits kTraits = {.min_operands = 2, .lazy = true};

  int axis = 0;
  int batch_dims = 0;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
