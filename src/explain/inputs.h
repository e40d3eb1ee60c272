// The inputs of a check.
#pragma once

#include "twite/verify.h"

namespace twite::explain {

// Seeded, at its default shape. Sizes that the model leaves open are 1.
Tensor seeded_input(const Model& model, size_t index);

// The numbers of [n, c, ...] in the order of [n, ..., c].
std::vector<double> with_channels_last(std::span<const double> values, const Shape& shape);
Shape with_channels_last(const Shape& shape);

// The same real numbers in another model's input: quantized, or with the channels moved, as it
// needs. Throws if its shape has no place for them.
Tensor converted(const ConstView& given, const TensorInfo& input);

}  // namespace twite::explain
