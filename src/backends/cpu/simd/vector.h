#pragma once

// The vector type, for sources in kernels/ only. portable.h documents the primitives.
#if defined(__AVX2__)
#include "backends/cpu/simd/x86.h"
#elif defined(TWITE_NEON)
#include "backends/cpu/simd/neon.h"
#else
#include "backends/cpu/simd/portable.h"
#endif

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// The first `count` elements of a vector, or all of it when there are that many.
template <class T>
TWITE_INLINE Vector<T> load_first(const T* from, ptrdiff_t count) {
  const size_t bytes = static_cast<size_t>(count) * sizeof(T);
  return bytes >= kBytes ? load<Vector<T>>(from) : load_bytes<Vector<T>>(from, bytes);
}
template <class T, class V>
TWITE_INLINE void store_first(T* to, V v, ptrdiff_t count) {
  const size_t bytes = static_cast<size_t>(count) * sizeof(T);
  bytes >= kBytes ? store(to, v) : store_bytes(to, v, bytes);
}

// Fewer floats than a vector holds, straight from the register.
TWITE_INLINE void store_floats(void* to, F32 v, ptrdiff_t count) {
#ifdef __AVX512F__
  store_bytes(to, v, count * 4);
#else
  auto* at = static_cast<float*>(to);
  Vector<float, 4> rest = __builtin_shufflevector(v, v, 0, 1, 2, 3);
  if (kLanes == 8 && (count & 4)) {
    store(at, rest);
    at += 4;
    rest = __builtin_shufflevector(v, v, kLanes - 4, kLanes - 3, kLanes - 2, kLanes - 1);
  }
  if (count & 2) store(at, __builtin_shufflevector(rest, rest, 0, 1));
  if (count & 1) store(at + (count & 2), count & 2 ? rest[2] : rest[0]);
#endif
}

template <class T>
TWITE_INLINE I32 load_first_as_i32(const T* from, ptrdiff_t count) {
  if (count >= kLanes) return load_as_i32(from);
  const Vector<T> bytes = load_first(from, count);
  return load_as_i32(reinterpret_cast<const T*>(&bytes));
}

// NaN stays NaN.
template <class V>
TWITE_INLINE V clamp(V v, V low, V high) {
  return at_most(at_least(v, low), high);
}

TWITE_INLINE F32 abs(F32 v) { return F32(I32(v) & 0x7fffffff); }

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
