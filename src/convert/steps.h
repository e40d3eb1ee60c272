// The steps of a conversion.
#pragma once

#include "twite/convert.h"

namespace twite::conversion {

inline void note(const ConvertOptions& options, const std::string& text) {
  if (options.on_note) options.on_note(text);
}

// The model, or the part of it that the options name, at fixed shapes. Throws Unsupported if that
// part has blockers.
Model fixed_part(const Model& model, const ConvertOptions& options);

inline Dims channels_last_order(int rank) {
  return Dims{0}.joined(Dims::range(2, rank)).joined({1});
}

// For each of the model's inputs, the axis that holds a convolution's or a pool's channels, or -1.
std::vector<int64_t> input_channel_axes(const Model& model);

// Puts the channels last in each input and output that holds a convolution's or a pool's channels
// on its second axis.
void move_channels_last(Model& model, const ConvertOptions& options);

// Replaces each transpose that only reorders the last axis with a gather. Returns whether it did.
bool gather_shuffled_channels(Graph& graph);

}  // namespace twite::conversion
