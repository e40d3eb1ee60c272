#pragma once

#include "backends/cpu/kernels/epilogue.h"

// A few rows of floats times weights that stay 8 or 4 bits wide, since reading them takes the time.

namespace twite::cpu {

constexpr int kCompressedVectors = 4;  // The width of a panel.

// A panel is a row of biases, then for each block of depth a row of scales, a row of offsets and
// rows of signed codes. A weight is code * scale + offset. Two 4-bit rows share their bytes, with
// the first in the low bits.
struct CompressedTask {
  const float* input;  // For each row and block: `block` inputs, then their sum.
  const std::byte* panel;
  float* output;
  ptrdiff_t output_stride, rows, channels, blocks;
  ptrdiff_t block;  // Even.
  FloatRange range;
};

struct CompressedKernels {
  int lanes;
  void (*bytes)(const CompressedTask&);
  void (*nibbles)(const CompressedTask&);
};

}  // namespace twite::cpu
