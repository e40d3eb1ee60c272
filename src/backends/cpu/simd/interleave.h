#pragma once

#include <utility>

#include "backends/cpu/simd/vector.h"

// Between two to four vectors and memory in which their elements take turns.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// Part kPart of kWays vectors, once they are interleaved or once that is undone.
template <bool kInterleave, int kWays, int kPart, class V, int... kLane>
TWITE_INLINE V shuffled(const V* v, std::integer_sequence<int, kLane...> /*lanes*/) {
  constexpr int kCount = sizeof...(kLane), kPair = 2 * kCount;
  constexpr auto kSource = [](int lane) {
    const int i = kPart * kCount + lane;
    return kInterleave ? i % kWays * kCount + i / kWays : lane * kWays + kPart;
  };
  if constexpr (kWays == 2) {
    return __builtin_shufflevector(v[0], v[1], kSource(kLane)...);
  } else {
    const V low = __builtin_shufflevector(v[0], v[1], kSource(kLane) % kPair...);
    const V high = __builtin_shufflevector(v[2], v[kWays - 1], kSource(kLane) % kPair...);
    return __builtin_shufflevector(low, high, (kSource(kLane) < kPair ? kLane : kCount + kLane)...);
  }
}

template <bool kInterleave, int kWays, int kPart = 0, class V>
TWITE_INLINE void shuffle(const V* from, V* to) {
  constexpr int kCount = sizeof(V) / sizeof from[0][0];
  to[kPart] = shuffled<kInterleave, kWays, kPart>(from, std::make_integer_sequence<int, kCount>());
  if constexpr (kPart + 1 < kWays) shuffle<kInterleave, kWays, kPart + 1>(from, to);
}

template <int kWays, class V>
TWITE_INLINE void load_interleaved(const std::byte* from, V (&parts)[kWays]) {
  V mixed[kWays];
  TWITE_UNROLL for (int k = 0; k < kWays; ++k) mixed[k] = load<V>(from + k * sizeof(V));
  shuffle<false, kWays>(mixed, parts);
}
template <int kWays, class V>
TWITE_INLINE void store_interleaved(std::byte* to, const V (&parts)[kWays]) {
  V mixed[kWays];
  shuffle<true, kWays>(parts, mixed);
  TWITE_UNROLL for (int k = 0; k < kWays; ++k) store(to + k * sizeof(V), mixed[k]);
}

#ifdef TWITE_NEON
#define TWITE_INTERLEAVED(ways, bits, lanes)                                                       \
  TWITE_INLINE void load_interleaved(const std::byte* from,                                        \
                                     Vector<uint##bits##_t>(&parts)[ways]) {                       \
    const auto all = vld##ways##q_u##bits(reinterpret_cast<const uint##bits##_t*>(from));          \
    TWITE_UNROLL for (int k = 0; k < (ways); ++k) parts[k] = all.val[k];                           \
  }                                                                                                \
  TWITE_INLINE void store_interleaved(std::byte* to, const Vector<uint##bits##_t>(&parts)[ways]) { \
    uint##bits##x##lanes##x##ways##_t all;                                                         \
    TWITE_UNROLL for (int k = 0; k < (ways); ++k) all.val[k] = parts[k];                           \
    vst##ways##q_u##bits(reinterpret_cast<uint##bits##_t*>(to), all);                              \
  }
// Two ways are as fast with zips.
TWITE_INTERLEAVED(3, 8, 16)
TWITE_INTERLEAVED(4, 8, 16)
TWITE_INTERLEAVED(3, 16, 8)
TWITE_INTERLEAVED(4, 16, 8)
TWITE_INTERLEAVED(3, 32, 4)
TWITE_INTERLEAVED(4, 32, 4)
#undef TWITE_INTERLEAVED
#endif

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
