// The inputs of a check.
#pragma once

#include "twite/verify.h"

namespace twite::explain {

// Seeded, at its default shape. Sizes that the model leaves open are 1.
Tensor seeded_input(const Model& model, size_t index);

Tensor with_channels_last(const ConstView& view);  // [n, c, ...] as [n, ..., c].

struct ModelInput {
  const Model& model;
  size_t index;
};

struct Converted {
  Tensor tensor;
  bool has_moved = false;  // It was transposed or reshaped.
};

// The same real numbers in another model's input: quantized, or with the channels moved, as it
// needs. Throws if its shape has no place for them.
Converted converted(const ConstView& given, const ModelInput& source, const ModelInput& target);

}  // namespace twite::explain
