#pragma once

#include "backends/cpu/kernels/epilogue.h"

// Matrix products for cores whose adders work beside their multipliers. Of every four terms, two
// take one multiply and two adds, by Winograd's identity for inner products:
//   a0 w0 + a1 w1 = (a0 + w1) (a1 + w0) - a0 a1 - w0 w1
// The last two products are summed once for each row and column. The sums lose accuracy unless a
// and w are alike in size, so rows, columns and depth are first scaled by powers of two.

namespace twite::cpu {

// A panel is these rows and then one for each step of depth, all two vectors wide.
enum PairedPanelRow { kPairedBias, kPairedStart, kPairedUnscale, kPairedIsPlain, kPairedHeader };

// What undoes the pairing and the scaling of one row of input.
struct PairedRow {
  float start, unscale;
  bool is_plain;  // It is not finite, or too near the limits to scale.
};

// Some rows times one panel. Depths are whole vectors.
struct PairedTask {
  const float* staged;
  const PairedRow* terms;
  const float* panel;
  float* output;
  ptrdiff_t output_stride, rows, channels, depth;
  bool accumulates;  // Adds to the output instead of the bias.
  FloatRange range;
};

struct PairedKernels {
  int lanes, tile_rows;
  // Scales the weights of consecutive panels, completes their headers, and gives the factor that
  // each step of depth needs on the input.
  void (*balance)(float* panels, ptrdiff_t count, ptrdiff_t depth, float* factors);
  // Scales `columns` of each row into whole tiles.
  void (*stage)(const float* input, ptrdiff_t stride, ptrdiff_t rows, ptrdiff_t columns,
                ptrdiff_t depth, const float* factors, float* staged, PairedRow* terms);
  void (*multiply)(const PairedTask&);
};

}  // namespace twite::cpu
