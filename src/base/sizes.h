// Rounds sizes, and narrows those worked out in 64 bits to this machine's, which may have 32.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace twite {

template <class T>
constexpr T ceil_div(T a, std::type_identity_t<T> b) {
  return (a + b - 1) / b;
}
template <class T>
constexpr T round_up(T a, std::type_identity_t<T> multiple) {
  return ceil_div(a, multiple) * multiple;
}

// The bytes of `count` pieces of `bytes` each. Throws Error unless ptrdiff_t holds them, so every
// offset within them fits too, and the sum of two such sizes does not wrap.
size_t checked_size(uint64_t bytes, uint64_t count = 1);

}  // namespace twite
