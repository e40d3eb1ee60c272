// Layer, RMS and instance normalisation.
#pragma once

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// (x, scale if any, shift if any), all floats: (x - mean) / sqrt(variance + epsilon) * scale +
// shift, with statistics over the axes from `first` up to `last`. Scale and shift are vectors with
// a number for each element of the later axes or, if those have just one, of the normalised axes.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  static constexpr Traits kTraits = {.max_operands = 3};

  int first = 0;
  int last = 1;  // Not included.
  float epsilon = 0;
  bool centred = true;  // Or else the mean counts as zero, as in RMS normalisation.

  Shape channels(const Shape& x) const;  // The last axes of x, which scale and shift run along.

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
