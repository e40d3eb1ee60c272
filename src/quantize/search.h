// Ranks layers by the harm that quantizing them does, and picks the few to keep in float.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "twite/quantize.h"

namespace twite::quant {

using LayerIndices = std::span<const size_t>;

// Each layer's harm, given the error when only some layers are quantized. However many layers there
// are, that is called at most kMaxHarmTrials times: neighbours are tried together, and the worst
// groups are halved. Those that stay together share their group's squared error.
inline constexpr size_t kMaxHarmTrials = 128;
std::vector<double> measure_harms(size_t layers, const std::function<double(LayerIndices)>& error,
                                  const Progress& progress);

// A short list of layers for which `suffices` holds when they stay float: the most harmful, less
// those that prove needless. Gives nothing if it would take them all.
std::optional<std::vector<size_t>> fewest_layers(std::span<const double> harms,
                                                 const std::function<bool(LayerIndices)>& suffices,
                                                 const Progress& progress);

}  // namespace twite::quant
