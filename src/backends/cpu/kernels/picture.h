#pragma once

#include "backends/cpu/kernels/epilogue.h"
#include "ops/shade.h"

// The stages of one row of a picture's result. The rows between them are in scratch memory, and
// are read and written up to kPictureSlack elements past their ends.

namespace twite::cpu {

constexpr ptrdiff_t kPictureSlack = 64;

// Along a row, outputs come in groups, and their taps in chunks. The weights of a group are
// [chunk][output % 4][output / 4][tap], which suits every width of vector.
constexpr ptrdiff_t kTapGroup = 16, kTapChunk = 8;

struct RowTaps {
  const int32_t* firsts;  // Padded to whole groups, like the weights.
  const int16_t* weights;
  ptrdiff_t outputs, chunks;
};

struct ShadeTask {
  Shade shade;
  const int32_t* sums;  // `rows` of them, `stride` apart.
  ptrdiff_t rows, stride;
  void* output;  // Exactly `count` elements are written.
  ptrdiff_t count;
  ByteRange range;
};

struct PictureKernels {
  using Shader = void (*)(const ShadeTask&);

  // Blends `taps` rows of `count` bytes, `pitch` apart.
  void (*blend_down)(const uint8_t* from, ptrdiff_t pitch, const int16_t* weights, ptrdiff_t taps,
                     int16_t* to, ptrdiff_t count);
  void (*blend_across)(const int16_t* from, const RowTaps& taps, int32_t* to);
  Shader shade_f32, shade_f16, shade_bytes;

  // Between pixels of 2 to 4 channels, or of 3 or 4 when joining, and rows `stride` elements apart.
  void (*split)(const int16_t* from, int channels, int16_t* to, ptrdiff_t stride, ptrdiff_t count);
  void (*join)(const void* from, ptrdiff_t stride, int channels, size_t element_size, void* to,
               ptrdiff_t count);
};

}  // namespace twite::cpu
