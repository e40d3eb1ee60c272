// The inputs of a check.
#pragma once

#include "twite/verify.h"

namespace twite::explain {

// Seeded, at its default shape. Sizes that the model leaves open are 1.
Tensor seeded_input(const Model& model, size_t index);

Tensor with_channels_last(const ConstView& view);  // [n, c, ...] as [n, ..., c].

// As the nearest convolution or pool shows it. Shapes cannot tell where their sizes are equal.
enum class Layout : uint8_t { kUnknown, kChannelsFirst, kChannelsLast };
Layout layout_of(const Model& model, size_t input);

struct Converted {
  Tensor tensor;
  bool has_moved = false;  // It was transposed or reshaped.
};

// The same real numbers in another model's input: quantized, or with the channels moved, as it
// needs. Throws if its shape has no place for them.
Converted converted(const ConstView& given, Layout from, const TensorInfo& input, Layout to);

}  // namespace twite::explain
