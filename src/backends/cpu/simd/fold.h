#pragma once

#include <utility>

#include "backends/cpu/simd/vector.h"

// Reductions over many vectors, and over the lanes of one.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

template <class V>
constexpr int kCountOf = sizeof(V) / sizeof(V{}[0]);

template <int kDistance, class V, int... kLane>
TWITE_INLINE V swap_lanes(V v, std::integer_sequence<int, kLane...> /*lanes*/) {
  return __builtin_shufflevector(v, v, (kLane ^ kDistance)...);
}

// Fills every lane with the fold of them all. `combine` takes two vectors.
template <class V, int kDistance = kCountOf<V> / 2, class Combine>
TWITE_INLINE V fold_lanes(V v, Combine combine) {
  v = combine(v, swap_lanes<kDistance>(v, std::make_integer_sequence<int, kCountOf<V>>()));
  if constexpr (kDistance > 1) v = fold_lanes<V, kDistance / 2>(v, combine);
  return v;
}
template <class V>
TWITE_INLINE V sum_lanes(V v) {
  return fold_lanes(v, [](V a, V b) { return a + b; });
}

template <class T, int... kLane>
TWITE_INLINE Vector<T> lane_indices(std::integer_sequence<int, kLane...> /*lanes*/) {
  return Vector<T>{kLane...};
}
template <class T>
TWITE_INLINE Vector<T> lane_indices() {
  return lane_indices<T>(std::make_integer_sequence<int, kBytes / sizeof(T)>());
}

// As load_first, with `rest` in the lanes beyond `count`.
template <class T, class V>
TWITE_INLINE V load_first_or(const T* from, ptrdiff_t count, V rest) {
  if (count >= kCountOf<V>) return load<V>(from);
  return lane_indices<T>() < static_cast<T>(count) ? load_first(from, count) : rest;
}

// A sum whose error does not grow with its length: short runs are added plainly, and what is
// rounded off when a run joins the total is kept aside (Knuth's two-sum).
class AccurateSum {
 public:
  TWITE_INLINE void add(F32 x) {
    run_ += x;
    if (__builtin_expect(++terms_ % kRun != 0, true)) return;
    const F32 sum = total_ + run_, added = sum - total_;
    lost_ += (total_ - (sum - added)) + (run_ - added);
    total_ = sum;
    run_ = F32{};
  }
  // With an infinite total, what was lost is NaN.
  TWITE_INLINE F32 value() const { return total_ + (run_ + (lost_ == lost_ ? lost_ : F32{})); }

 private:
  static constexpr unsigned kRun = 32;

  F32 run_{}, total_{}, lost_{};
  unsigned terms_ = 0;
};

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
