// Lays a sliding window's work over a device, for depthwise convolution and pooling.
#pragma once

#include <functional>

#include "backends/opencl/operators.h"
#include "twite/window.h"

namespace twite::opencl {

Refusal refuse_window(const Node& node, const Geometry& geometry);

// Launches the step's node, with its tail. A work-item takes at most `max_lanes` channels, and
// `add_fold` tells the kernel what kernels/window.cl asks about its arithmetic.
void walk_window(StepBuilder& step, const Geometry& geometry, int max_lanes, std::string_view label,
                 const std::function<void(Kernel&, int lanes)>& add_fold);

}  // namespace twite::opencl
