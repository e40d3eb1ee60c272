// Finds the channels that can be multiplied by a positive gain without changing a graph's results.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "twite/graph.h"

namespace twite::quant {

// The channels of a class must all get the same gain: they are added together, or are one channel
// that has moved. Those of class kFixed can get none.
struct ChannelClasses {
  static constexpr int32_t kFixed = 0;

  struct Ends {
    std::vector<int32_t> input, output;  // The class of each index of the last axis.
  };

  // For the nodes that round their result. Only those whose constants can undo a gain have `input`.
  std::map<const Node*, Ends> nodes;
  int32_t count = 1;
};

ChannelClasses find_channel_classes(const Graph& graph);

// Whether this is an f32 convolution or dense layer, with constant weights and bias.
bool is_weighted(const Node& node);

}  // namespace twite::quant
