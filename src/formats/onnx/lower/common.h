// What the lowerings of several families share.
#pragma once

#include "formats/onnx/operators.h"
#include "twite/ops.h"

namespace twite::onnx {

using Fn = ops::Unary::Function;
using Fn2 = ops::Binary::Function;
using Fold = ops::Reduce::Function;
using Relation = ops::Compare::Relation;

// A list of integers that was an attribute until some opset, and is an operand from then on.
class ListArgument {
 public:
  ListArgument(Call& call, std::string_view attribute, size_t operand, int64_t operand_since);
  std::vector<int64_t> values(In in) const;  // Empty if absent.
  Dims dims(In in) const { return Dims(values(in)); }

 private:
  std::vector<int64_t> attribute_;
  size_t operand_;
};

// Distinct axes in [0, rank), in the given order. None means all.
Dims axes_or_all(const Dims& axes, int rank);

Value integers(Graph& graph, const Shape& shape, std::span<const int64_t> values);

// 0, step, 2 * step, ... as int64 along `axis`, in a shape of `rank` axes that are otherwise 1.
Value iota(Graph& graph, int64_t size, int axis = 0, int rank = 1, int64_t step = 1);

// 16-bit floats as f32, for operators of several steps, which should round only once.
Value widen(Value x);

// Appends unit axes, so that a per-channel `x` broadcasts against a channels-first `like`.
Value per_channel(Value x, Value like);

Value compare(Relation relation, Value a, double b);
Value gather(Value data, Value indices, int axis = 0, int batch_dims = 0);
Value gather_elements(Value data, Value indices, int axis);

Window read_window(Call& call);
Padding read_padding(Call& call);

// Runs a Conv, whose weights are [O, C / groups, size...], on channels-first operands.
ops::Conv read_conv(Call& call);
Value convolve(const ops::Conv& conv, Value x, Value weights, Value bias = {});

}  // namespace twite::onnx
