#pragma once

#include <cstdint>

#include "backends/cpu/kernels/box.h"
#include "backends/cpu/kernels/table.h"

namespace twite::cpu {

// Copies from `a`. If its elements adjoin along the rows and not the columns, tiles are transposed.
using CopyKernel = void (*)(const Box&);

struct CopyKernels {
  CopyKernel by_size[4];  // For elements of 1, 2, 4 and 8 bytes.
  // Writes pieces of `bytes` one after another; piece i is piece indices[i] of `from`.
  void (*gather)(const std::byte* from, const int32_t* indices, ptrdiff_t count, ptrdiff_t bytes,
                 std::byte* to);
};

}  // namespace twite::cpu
