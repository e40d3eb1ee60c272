#pragma once

#include "backends/cpu/kernels/gemm.h"

// Winograd's transforms for tiles of 2x2 outputs on bytes. The weights are doubled along each axis,
// so that every number is whole and results are exact. Both operands become pairs of int16: first
// the even channels of each quad, then the odd ones.

namespace twite::cpu {

// Values in the transformed domain, by position, then tile or word. Strides are in bytes.
struct TransformedWords {
  std::byte* data;
  ptrdiff_t position_stride, stride;
};

// Whole rows of tiles over an image of bytes, from pixel (top, left), which may lie outside it.
struct TileBand {
  ptrdiff_t height, width, channels;
  ptrdiff_t top, left, tiles_down, tiles_across;
};

struct ByteWinogradKernels {
  static constexpr int kPositions = 16;

  // From a panel of quads with a run for each tap, to a panel with no bias for each position.
  void (*weights)(const std::byte* panel, ptrdiff_t run_words, TransformedWords to);
  // The image has whole quads of channels, and at least a vector. `padding` is one such pixel.
  void (*input)(const std::byte* image, const std::byte* padding, ByteOperand, TileBand,
                TransformedWords to);
  // Finishes the channels of the panel of quads.
  void (*output)(TransformedWords from, const std::byte* panel, ByteRange, TileBand,
                 std::byte* image);
};

}  // namespace twite::cpu
