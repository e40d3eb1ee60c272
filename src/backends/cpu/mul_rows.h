// Runs a multiplication's kernel, which knows only whole vectors, on boxes of any shape.
#pragma once

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/mul.h"

namespace twite::cpu {

struct MulRows {
  // Along the columns the result is dense, and each operand is dense or one element.
  void operator()(const Box& box) const;

  const MulKernels& family;
  const CopyKernels& copies;
  MulKernel kernel;
  MulParameters parameters;
  Loop sizes;  // The count of the whole result, and the bytes of one element of each tensor.
};

}  // namespace twite::cpu
