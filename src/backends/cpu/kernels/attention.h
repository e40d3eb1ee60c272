#pragma once

#include <cstddef>

#include "backends/cpu/kernels/table.h"

namespace twite::cpu {

// One block of queries against all the keys of a head. The scores are held transposed, a lane for
// each query, so that the softmax needs no sums across lanes and the keys need no transposing.
struct AttentionBlock {
  const float* queries;  // [depth, block]
  const float* keys;     // [positions, depth]
  const float* values;   // [positions, width rounded up to whole vectors]
  float* scores;         // [positions, block]
  // A number for each key, `bias_stride` apart. If it is null, `scores` holds the bias at first.
  const float* bias;
  ptrdiff_t bias_stride;
  float* output;
  ptrdiff_t output_stride;
  ptrdiff_t count, positions, depth, width;  // `count` queries are real.
  float scale;
  bool zero_if_nan, bias_hides;
};

struct AttentionKernels {
  int lanes, block;
  void (*attend)(const AttentionBlock&);
};

}  // namespace twite::cpu
