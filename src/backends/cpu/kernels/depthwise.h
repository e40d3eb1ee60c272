#pragma once

#include "backends/cpu/kernels/gemm.h"

// Depthwise convolution, a row or two of output at a time. A word holds one channel of one input
// column: a float, or the integers of two or four rows, so that a dot product sums down a window.

namespace twite::cpu {

// Weights are packed for each group of channels as rows of one word per channel: the bias, for
// integers the multiplier, and then each column of the window from top to bottom.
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
  uint8_t padding;  // The zero point of input bytes, which are unsigned.
};

using DepthwiseKernel = void (*)(const DepthwiseTask&);

// Square windows that slide along the row, over whole groups of `vectors` vectors of channels.
// Groups of four are packed in the order that zips leave: see Quantizer::by_block.
struct SlidingKernel {
  Word word;
  int size, stride, rows, vectors;
  DepthwiseKernel run;
};

struct DepthwiseKernels {
  int lanes;
  const SlidingKernel* sliding;
  int sliding_count;
  // Any window and channel count, with groups of one vector and one weight in each word.
  DepthwiseKernel general;
};

struct FloatDepthwiseKernels : DepthwiseKernels {};
struct IntegerDepthwiseKernels : DepthwiseKernels, UsesDotProducts {};

}  // namespace twite::cpu
