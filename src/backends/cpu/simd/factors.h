#pragma once

#include "backends/cpu/simd/vector.h"

// The operands of a product that are the same in every lane.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// How many adjacent floats a product does best to take at a time.
constexpr int kFactorsPerLoad = kMultipliesByLane ? kLanes : 1;

// kCount adjacent floats, each for the first operand of `fma`. Where that multiplies by lane, whole
// vectors of them are loaded at once. Otherwise each is broadcast when it is wanted.
template <int kCount>
class Factors {
 public:
  Factors() = default;
  TWITE_INLINE explicit Factors(const float* from) : from_(from) {
    if constexpr (kByLane) {
      TWITE_UNROLL for (int v = 0; v < kCount / kLanes; ++v) {
        keep_in_order(held_[v] = load<U32>(from + v * kLanes));
      }
    }
  }

  template <int kIndex>
  TWITE_INLINE auto at() const {
    if constexpr (kByLane) {
      return Lane<kIndex % kLanes>{held_[kIndex / kLanes]};
    } else {
      return splat(from_[kIndex]);
    }
  }

 private:
  static constexpr bool kByLane = kMultipliesByLane && kCount % kLanes == 0;

  const float* from_;
  U32 held_[kByLane ? kCount / kLanes : 1];
};

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
