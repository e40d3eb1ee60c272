// What the passes over convolutions ask of their windows.
#pragma once

#include <algorithm>

#include "twite/graph.h"
#include "twite/window.h"

namespace twite::passes {

template <class T>
Geometry geometry_of(const Node& node) {
  return node.as<T>()->geometry(node.operand(0).shape(), node.operand(1).shape());
}

// Whether each window is one pixel, and never padding.
inline bool has_single_taps(const Geometry& geometry) {
  return std::all_of(geometry.axes.begin(), geometry.axes.end(), [](const WindowAxis& axis) {
    return axis.size == 1 && axis.before == 0 && axis.output == (axis.input - 1) / axis.stride + 1;
  });
}

inline int64_t pixels(Value x) { return x.shape().slice(0, x.rank() - 1).product(); }

}  // namespace twite::passes
