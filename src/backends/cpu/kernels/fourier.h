#pragma once

#include <cstddef>

#include "backends/cpu/kernels/table.h"

namespace twite::cpu {

struct FourierKernels {
  int lanes;
  // Transforms a signal in each lane and multiplies it by `scale`. A buffer has n pairs of vectors,
  // real then imaginary; `roots` are the n-th roots of unity. Returns the buffer with the result.
  float* (*transform)(ptrdiff_t n, const float* roots, float scale, float* signals, float* spare);
};

}  // namespace twite::cpu
