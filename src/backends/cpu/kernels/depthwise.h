#pragma once

#include "backends/cpu/kernels/epilogue.h"

// Depthwise convolution, a row or two of output at a time.

namespace twite::cpu {

// What a word holds of one channel of one input column. Dot products sum down a window.
enum class Taps : uint8_t {
  kFloat,
  kWidened,  // One int16, for Arm's widening multiplies.
  kPair,     // Two rows of int16.
  kQuad,     // Four rows of bytes.
};

// Weights are packed for each group of channels as rows of one item per channel: the bias, for
// integers the multiplier, and then the words of each column of the window from top to bottom.
struct DepthwiseTask {
  const std::byte* const* rows;  // The input rows under the windows; padding has a row of its own.
  ptrdiff_t pixel_bytes;         // Between pixels, in the input and the output.
  std::byte* outputs[2];
  ptrdiff_t input_width, output_width;
  ptrdiff_t height, width, stride, dilation, before;  // Of the window; the last three along a row.
  const std::byte* weights;
  ptrdiff_t first_channel, channels;
  FloatRange float_range;
  ByteRange byte_range;
  uint8_t padding;  // The zero point of input bytes.
};

using DepthwiseKernel = void (*)(const DepthwiseTask&);

// Square windows that slide along the row, over whole groups of channels. Groups of four
// vectors are packed in the order that zips leave: see Quantizer::by_block.
struct SlidingKernel {
  Taps taps;
  int size, stride, rows, group;
  DepthwiseKernel run;
};

struct DepthwiseKernels {
  int lanes;  // The channels of the narrowest group.
  Taps taps;  // Of the kernels that take any weights.
  const SlidingKernel* sliding;
  int sliding_count;
  // Any window and channel count, with the narrowest groups and one weight in each word.
  DepthwiseKernel general;
};

struct FloatDepthwiseKernels : DepthwiseKernels {};
struct IntegerDepthwiseKernels : DepthwiseKernels, UsesDotProducts {
  bool signed_inputs;
};

}  // namespace twite::cpu
