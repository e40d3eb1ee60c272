// Scaled dot-product attention.
#pragma once

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// (queries [B, S, H, D], keys [B, T, H, D], values [B, T, H, E], bias if any) -> [B, S, H, E], all
// floats. Each head gives softmax(scale * queries keys' + bias) values, and the bias broadcasts to
// [B, H, S, T].
struct Attention {
  static constexpr std::string_view kName = "attention";
  static constexpr Traits kTraits = {.min_operands = 3, .max_operands = 4};

  float scale = 1;
  bool query_heads_first = false;  // The queries and the result are [B, H, S, ...].
  bool key_heads_first = false;    // The keys and values are [B, H, T, ...], as a cache is.
  bool zero_if_nan = false;        // A query whose softmax is NaN, seeing no key, gives zeros.
  bool bias_hides = false;         // A bias other than zero replaces the score, even a NaN.

  // The order of axes that makes [B, H, positions, ...] of the queries or result, or of the others.
  Dims query_order() const { return query_heads_first ? Dims{0, 1, 2, 3} : Dims{0, 2, 1, 3}; }
  Dims key_order() const { return key_heads_first ? Dims{0, 1, 2, 3} : Dims{0, 2, 1, 3}; }

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  int64_t multiply_adds(Types in, const Type& result) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
