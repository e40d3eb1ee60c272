#pragma once

#include <cstddef>

#include "backends/cpu/kernels/table.h"

namespace twite::cpu {

// As ops::Normalize. The output may be the input.
struct Normalization {
  const float* input;
  float* output;
  const float *scale, *shift;
  ptrdiff_t length;
  float epsilon;
  bool centred;
};

struct NormalizeKernels {
  void (*rows)(const Normalization&, ptrdiff_t count);
  void (*columns)(const Normalization&, ptrdiff_t count, ptrdiff_t stride);
};

}  // namespace twite::cpu
