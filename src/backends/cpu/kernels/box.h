#pragma once

#include <cstddef>

namespace twite::cpu {

// One loop over a result and up to two operands; strides are in bytes.
struct Loop {
  ptrdiff_t count = 1;
  ptrdiff_t to = 0, a = 0, b = 0;
};

// Three nested loops, so that even very short rows give a kernel enough to do.
struct Box {
  std::byte* to;
  const std::byte *a, *b;
  Loop planes, rows, columns;
};

}  // namespace twite::cpu
