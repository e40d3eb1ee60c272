// Element-wise nodes that follow no other kernel, and copies through strides.
#pragma once

#include "backends/opencl/lanes.h"

namespace twite::opencl {

// Launches the code that `write` finishes over one row of `elements`, 16 bytes of them at a time.
void launch_map(StepBuilder& step, int64_t elements, size_t element_bytes,
                const std::function<void(LaneCode&)>& write);

}  // namespace twite::opencl
