#pragma once

#include "backends/cpu/kernels/elementwise.h"

// Pooling and reductions, which both fold windows of pixels; and softmax and arg-max along an axis.

namespace twite::cpu {

struct FoldWindow {
  ptrdiff_t offset;  // Of its first pixel in an image, in bytes like all strides here.
  ptrdiff_t rows, columns;
  float factor;  // For a sum.
};

// Output pixel i is window i % windows_per_image of image i / windows_per_image.
struct FoldTask {
  const std::byte* input;
  std::byte* output;
  const FoldWindow* windows;
  ptrdiff_t windows_per_image, first_pixel, pixels;
  ptrdiff_t image_stride, row_stride, column_stride, output_stride;
  ptrdiff_t channels;
  ByteOperand byte_input;
  ByteRange byte_range;
};

struct FoldKernels {
  struct Functions {
    void (*sum)(const FoldTask&), (*min)(const FoldTask&), (*max)(const FoldTask&);
  } floats, bytes, int16;
};

// Dense data of the shape [outer, length, inner], worked on along the middle axis. Only the first
// `columns` of the inner axis are touched.
struct Lines {
  const void* input;
  void* output;
  ptrdiff_t outer, length, inner, columns;
};

struct ArgOptions {
  bool largest, last_of_ties;
  bool wide;     // Whether positions are int64 and not int32.
  uint8_t flip;  // Makes bytes unsigned.
};

struct LineKernels {
  void (*softmax)(const Lines&, float beta, bool log);  // For positive beta. It may work in place.
  void (*arg_of_floats)(const Lines&, ArgOptions), (*arg_of_bytes)(const Lines&, ArgOptions);
};

}  // namespace twite::cpu
