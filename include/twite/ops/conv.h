// Convolutions of one to three spatial axes, channels last.
//
// Operands are (input [N, spatial..., C], weights [O, size..., C / groups], bias [O] if any).
// They are all of one float type, or follow the rules of integer products: input quantized per
// tensor, weights per tensor or along O, and a bias of integers in units of the two scales'
// product. `output` is then quantized, f32 for the real result, or plain integers for the sums.
#pragma once

#include <optional>

#include "twite/graph.h"
#include "twite/ops/clamp.h"
#include "twite/window.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// With as many groups as channels it is a depthwise convolution, whose output channel
// c * multiplier + m comes from input channel c.
struct Conv {
  static constexpr std::string_view kName = "conv";
  static constexpr Traits kTraits = {.min_operands = 2, .max_operands = 3, .lazy = true};

  Window window;
  Padding padding;
  int64_t groups = 1;
  Clamp clamp;
  std::optional<Element> output;  // By default, as the input.

  Geometry geometry(const Shape& input, const Shape& weights) const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  int64_t multiply_adds(Types in, const Type& result) const;
  void reference(Inputs in, Outputs out) const;
};

struct TransposedConv {
  static constexpr std::string_view kName = "transposed_conv";
  static constexpr Traits kTraits = {.min_operands = 2, .max_operands = 3, .lazy = true};

  Window window;
  Padding padding;
  Transposition size;
  int64_t groups = 1;
  Clamp clamp;
  std::optional<Element> output;

  Geometry geometry(const Shape& input, const Shape& weights) const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  int64_t multiply_adds(Types in, const Type& result) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
