// Writes at computed positions.
#pragma once

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// (data, indices [..., K], updates [..., data's axes from K on]): a copy of the data in which each
// row of K indices names a block to update, in order. A negative index counts from the end, and
// one out of range is an error.
struct Scatter {
  enum class Combine : uint8_t { kReplace, kAdd, kMul, kMin, kMax };

  static constexpr std::string_view kName = "scatter";
  static constexpr Traits kTraits = {.min_operands = 3, .lazy = true};

  Combine combine = Combine::kReplace;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
