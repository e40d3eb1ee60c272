// Where a size worked out in 64 bits becomes one of this machine, which may have 32.
#pragma once

#include <cstddef>
#include <cstdint>

namespace twite {

// The bytes of `count` pieces of `bytes` each. Throws Error unless ptrdiff_t holds them, so every
// offset within them fits too, and the sum of two such sizes does not wrap.
size_t checked_size(uint64_t bytes, uint64_t count = 1);

}  // namespace twite
