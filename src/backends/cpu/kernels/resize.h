#pragma once

#include "backends/cpu/kernels/reduce.h"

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

// The outputs of a linear resize of bytes that lie between the same four pixels.
struct ArgCell {
  static constexpr int kMaxChannels = 256;
  struct Side {
    ptrdiff_t count;
    const float *first, *second;  // For each output, the weights of its two inputs.
  };

  const uint8_t* corners[4];  // Row by row.
  ptrdiff_t channels;
  Side rows, columns;
  std::byte* output;
  ptrdiff_t output_stride;  // In bytes.
  ArgOptions options;
};

struct ResizeKernels {
  void (*blend)(const BlendTask&);
  void (*blend_to_bytes)(const BlendTask&, const ByteRange&);
  void (*arg_of_blends)(const ArgCell&);  // Writes the winning channel of each output.
};

}  // namespace twite::cpu
