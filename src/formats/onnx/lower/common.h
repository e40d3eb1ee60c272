// What the lowerings of several families share.
#pragma once

#include "formats/onnx/operators.h"
#include "ops/builders.h"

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

// The type that an attribute names, or `fallback` if it names none.
inline DType first_known(DType named, DType fallback) {
  return named == DType::kUnknown ? fallback : named;
}

// Appends unit axes, so that a per-channel `x` broadcasts against a channels-first `like`.
Value per_channel(Value x, Value like);

// Cuts an axis to `size`, or fills it up with zeros, or with `fill`.
Value resized(Value x, int64_t axis, int64_t size, Value fill = {});

// Where the elements that GatherElements picks lie in the flattened data.
Value element_offsets(const Shape& data, Value indices, int axis);
Value gather_elements(Value data, Value indices, int axis);

Window read_window(Call& call);
Padding read_padding(Call& call);

// Runs a Conv, whose weights are [O, C / groups, size...], on channels-first operands.
ops::Conv read_conv(Call& call);
Geometry geometry_of(const ops::Conv& conv, Value x, Value weights);
Value convolve(const ops::Conv& conv, Value x, Value weights, Value bias = {});

}  // namespace twite::onnx
