#pragma once

#include "backends/cpu/kernels/epilogue.h"

// The transforms of Winograd's 3x3 convolution. A tile of m x m outputs depends on (m + 2)^2
// inputs; once both they and the weights are transformed, each of those positions is one matrix
// product.

namespace twite::cpu {

// Consecutive tiles, in row-major order, of an image of this size. Strides are in floats.
struct TileRange {
  ptrdiff_t height, width, pixel_stride;
  ptrdiff_t tiles_across, first, count;
};

// Values in the transformed domain, by position, then tile (or input channel), then channel.
struct Transformed {
  float* data;
  ptrdiff_t position_stride, tile_stride;
};

struct WinogradKernels {
  struct Transforms {
    int tile;
    // From the rows of a packed panel, which are `to.tile_stride` wide.
    void (*weights)(const float* rows, ptrdiff_t depth, Transformed to);
    // The image has at least a vector of channels, and `zeros` is a pixel of padding.
    void (*input)(const float* image, const float* zeros, ptrdiff_t top, ptrdiff_t left, TileRange,
                  Transformed to);
    void (*output)(Transformed from, const float* bias, FloatRange, ptrdiff_t channels, TileRange,
                   float* image);
  };

  Transforms by_tile[2];
};

}  // namespace twite::cpu
