// The discrete Fourier transform.
#pragma once

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// Transforms floats [..., N, 2], each pair a real and an imaginary part, along N, which may be any
// length. The inverse divides by N.
struct Fourier {
  static constexpr std::string_view kName = "fourier";
  static constexpr Traits kTraits = {.lazy = true};

  bool inverse = false;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
