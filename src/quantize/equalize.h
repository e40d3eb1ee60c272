// Evens out the ranges of each activation's channels, without changing what a model computes.
#pragma once

#include <optional>

#include "twite/quantize.h"

namespace twite::quant {

// One scale serves all the channels of an activation, so a narrow channel gets few steps. This
// multiplies such a channel in the layers that make it, and divides it in those that read it. It
// gives nothing if no channel can be scaled.
std::optional<Model> equalize(const Model& floats, const Samples& samples,
                              const QuantizeOptions& options);

}  // namespace twite::quant
