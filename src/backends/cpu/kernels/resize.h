#pragma once

#include "backends/cpu/kernels/elementwise.h"

namespace twite::cpu {

// Output j is the sum, in order, of its taps' weights times their inputs; inputs and outputs are
// runs of `inner` floats. Multiplies and adds stay apart, since integer results depend on them.
struct BlendTask {
  const float* input;
  void* output;
  const int32_t* indices;  // `taps` for each output, like the weights.
  const float* weights;
  ptrdiff_t outputs, taps, inner;
};

struct ResizeKernels {
  void (*blend)(const BlendTask&);
  void (*blend_to_bytes)(const BlendTask&, const ByteRange&);
};

}  // namespace twite::cpu
