#pragma once

#include <cstddef>
#include <cstdint>

#include "base/cpu.h"

#define TWITE_INLINE [[gnu::always_inline]] inline
#define TWITE_INLINE_LAMBDA __attribute__((always_inline))
// Goes before every loop over a tile: GCC keeps an array in registers only when it is unrolled.
#define TWITE_UNROLL _Pragma("GCC unroll 32")

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

constexpr Isa kIsa = Isa::TWITE_ISA;

#if defined(__AVX512F__)
constexpr int kBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kBytes = 32, kRegisters = 16;
#elif defined(TWITE_NEON)
constexpr int kBytes = 16, kRegisters = 32;
#else
constexpr int kBytes = 16, kRegisters = 16;
#endif
constexpr int kLanes = kBytes / 4;

// The compiler's own vectors: operators, comparisons, ?: and [] work lane by lane, a scalar operand
// is broadcast, and a cast such as I32(floats) keeps the bits.
template <class T, int N = kBytes / sizeof(T)>
using Vector [[gnu::vector_size(N * sizeof(T))]] = T;

using F32 = Vector<float>;
using I32 = Vector<int32_t>;
using U32 = Vector<uint32_t>;
using I16 = Vector<int16_t>;
using U16 = Vector<uint16_t>;
using I8 = Vector<int8_t>;
using U8 = Vector<uint8_t>;

// An operand that is one element of a register, in every lane. NEON multiplies by these at no cost,
// so a tile loads a whole vector of each row and walks along it. The operation sets the type.
template <int kIndex>
struct Lane {
  U32 bits;
};
#ifdef TWITE_NEON
constexpr bool kMultipliesByLane = true;
#else
constexpr bool kMultipliesByLane = false;
#endif

// Calls body.operator()<i>() for each i below kCount, where i must be a constant.
template <int kCount, class Body>
TWITE_INLINE void for_each_constant(Body body) {
  if constexpr (kCount > 0) {
    for_each_constant<kCount - 1>(body);
    body.template operator()<kCount - 1>();
  }
}

// Loads and stores need no alignment. V may be a scalar too.
#ifdef TWITE_NEON
// GCC copies 16 bytes as one integer, which may then go through general registers or the stack.
template <class V>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  V value;
};
template <class V>
TWITE_INLINE V load(const void* from) {
  return static_cast<const Unaligned<V>*>(from)->value;
}
template <class V>
TWITE_INLINE void store(void* to, V v) {
  static_cast<Unaligned<V>*>(to)->value = v;
}
#else
template <class V>
TWITE_INLINE V load(const void* from) {
  V v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}
template <class V>
TWITE_INLINE void store(void* to, V v) {
  __builtin_memcpy(to, &v, sizeof v);
}
#endif

template <class T>
TWITE_INLINE Vector<T> splat(T x) {
  return x - Vector<T>{};  // Unlike adding zero, this keeps -0 and so compiles to nothing.
}

// For vectors and scalars. As on x86, the result is `b` when either is NaN.
template <class V>
TWITE_INLINE V min(V a, V b) {
  return a < b ? a : b;
}
template <class V>
TWITE_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

// For limits that are numbers; NaN stays NaN. With NEON, these take half the instructions.
template <class V>
TWITE_INLINE V at_least(V v, V low) {
  return max(low, v);
}
template <class V>
TWITE_INLINE V at_most(V v, V high) {
  return min(high, v);
}

// The same, but a quiet NaN gives way to the number.
template <class V>
TWITE_INLINE V min_number(V v, V number) {
  return min(v, number);
}
template <class V>
TWITE_INLINE V max_number(V v, V number) {
  return max(v, number);
}

// Stops the compiler from regrouping a tile's sums, which would hold every product at once.
template <class V>
TWITE_INLINE void keep_in_order([[maybe_unused]] V& v) {
#if defined(__x86_64__)
  asm("" : "+v"(v));
#elif defined(__aarch64__)
  asm("" : "+w"(v));
#endif
}

TWITE_INLINE F32 to_float(I32 v) { return __builtin_convertvector(v, F32); }

// Copies fewer than 2 * kChunk bytes without a call, which would spill every vector register.
template <int kChunk = kBytes>
TWITE_INLINE void copy_short(void* to, const void* from, size_t bytes) {
  if (bytes >= kChunk) {
    const size_t last = (bytes - kChunk) % kChunk;  // Shows the compiler that it is in bounds.
    __builtin_memcpy(to, from, kChunk);
    __builtin_memcpy(static_cast<char*>(to) + last, static_cast<const char*>(from) + last, kChunk);
  } else if constexpr (kChunk > 1) {
    copy_short<kChunk / 2>(to, from, bytes);
  }
}

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
