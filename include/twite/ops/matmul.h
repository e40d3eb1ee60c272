// Matrix products.
#pragma once

#include <optional>

#include "twite/graph.h"
#include "twite/ops/clamp.h"

#pragma GCC visibility push(default)
namespace twite {
namespace ops {

// (a [..., M, K], b [..., K, N], bias [N] if any); leading axes broadcast. Operands are floats or
// plain integers of one type, or quantized as for a convolution, with b per tensor or along N.
struct MatMul {
  static constexpr std::string_view kName = "matmul";
  static constexpr Traits kTraits = {.min_operands = 2, .max_operands = 3, .lazy = true};

  bool transpose_b = false;  // b is [..., N, K], as a dense layer's weights are.
  Clamp clamp;
  std::optional<Element> output;  // By default, as a.

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  int64_t multiply_adds(Types in, const Type& result) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace ops

// NumPy's matmul, which also takes vectors.
Value matmul(Value a, Value b, const std::optional<Element>& output = {});

// A dense layer, whose weights are [outputs, inputs].
Value dense(Value x, Value weights, Value bias = {});

}  // namespace twite
#pragma GCC visibility pop
