#pragma once

#include "backends/cpu/simd/vector.h"

// What Winograd's transforms of floats and of integers share.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

template <int kSize, class V = F32>
struct Line {
  V at[kSize];
};

// Along one axis of a tile of two outputs.
template <class V>
TWITE_INLINE Line<4, V> inputs_of_two(const V* d) {
  return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
}
template <class V>
TWITE_INLINE Line<2, V> outputs_of_two(const V* m) {
  return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
}

// Applies kLine down the columns of the square that get(y, x) reads, and then along its rows.
template <int kIn, int kOut, auto kLine, class Get, class Put>
TWITE_INLINE void transform(Get get, Put put) {
  using V = decltype(get(0, 0));
  V rows[kOut][kIn];
  TWITE_UNROLL for (int x = 0; x < kIn; ++x) {
    V column[kIn];
    TWITE_UNROLL for (int y = 0; y < kIn; ++y) column[y] = get(y, x);
    const Line<kOut, V> line = kLine(column);
    TWITE_UNROLL for (int y = 0; y < kOut; ++y) rows[y][x] = line.at[y];
  }
  TWITE_UNROLL for (int y = 0; y < kOut; ++y) {
    const Line<kOut, V> line = kLine(rows[y]);
    TWITE_UNROLL for (int x = 0; x < kOut; ++x) put(y, x, line.at[x]);
  }
}

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
