// Calibration samples from arrays as people save them.
#pragma once

#include <vector>

#include "twite/quantize.h"

#pragma GCC visibility push(default)
namespace twite {

// The inputs that samples are for: the model's own, unless the options cut it.
std::vector<TensorInfo> sampled_inputs(const Model& model, const ConvertOptions& options);

// The samples in one array for each input. An array is one sample, with or without its batch axis,
// or many along its first axis. Floats and integers may have any width, and each read casts them.
// Sizes that `inputs` leave open become those of these samples, with a batch of one, since a
// quantized model has fixed shapes.
Samples samples_in(const std::vector<Tensor>& arrays, std::vector<TensorInfo>& inputs);

}  // namespace twite
#pragma GCC visibility pop
