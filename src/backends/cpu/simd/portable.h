#pragma once

#include "backends/cpu/simd/types.h"

// The primitives that each instruction set supplies, defined here for any little-endian CPU.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// Whether dot_quads is one instruction, and the type of its first operand's bytes.
constexpr bool kHasDotQuads = false;
using DotInput = uint8_t;

// The first `bytes` (at most kBytes) of a vector; no other memory is touched. Loads fill with zero.
template <class V>
TWITE_INLINE V load_bytes(const void* from, size_t bytes) {
  V v{};
  copy_short(&v, from, bytes);
  return v;
}
template <class V>
TWITE_INLINE void store_bytes(void* to, V v, size_t bytes) {
  copy_short(to, &v, bytes);
}

// One byte for each lane, extended by its sign if T has one.
template <class T>
TWITE_INLINE I32 load_as_i32(const T* from) {
  return __builtin_convertvector(load<Vector<T, kLanes>>(from), I32);
}
template <class T>
TWITE_INLINE I16 load_as_i16(const T* from) {
  return __builtin_convertvector(load<Vector<T, 2 * kLanes>>(from), I16);
}

// a * b + c, rounded once or twice: not for results that must agree between CPUs.
TWITE_INLINE F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }

TWITE_INLINE F32 sqrt(F32 v) {
  for (int i = 0; i < kLanes; ++i) v[i] = __builtin_sqrtf(v[i]);
  return v;
}

// To nearest even. Exact within +-2^22; below that range, the result is at most -2^22.
TWITE_INLINE I32 round_to_int(F32 v) {
  const F32 magic = splat(0x1.8p23f);
  return I32(U32(max(v, splat(-0x1p22f)) + magic) - U32(magic));
}

// Adds to each lane of `sum` the products of that lane's two halves, or four bytes. Sums wrap.
TWITE_INLINE I32 dot_pairs(I32 sum, I16 a, I16 b) {
  const auto low = [](I16 v) { return I32(U32(v) << 16) >> 16; };
  return I32(U32(sum) + U32(low(a) * low(b)) + U32((I32(a) >> 16) * (I32(b) >> 16)));
}
TWITE_INLINE I32 dot_quads(I32 sum, Vector<DotInput> a, I8 b) {
  sum = dot_pairs(sum, I16(U16(a) & 255), I16(U16(b) << 8) >> 8);
  return dot_pairs(sum, I16(U16(a) >> 8), I16(b) >> 8);
}

TWITE_INLINE I16 add_saturated(I16 a, I16 b) {
  const I16 sum = I16(U16(a) + U16(b));
  return ((a ^ sum) & (b ^ sum)) < 0 ? (a >> 15) ^ 0x7fff : sum;
}

// Packing saturates. Like zipping, it works within each 16-byte block of its operands.
TWITE_INLINE I16 pack_i16(I32 a, I32 b) {
  const auto fit = [](I32 v) { return I16(min(max(v, splat(-32768)), splat(32767))); };
  return __builtin_shufflevector(fit(a), fit(b), 0, 2, 4, 6, 8, 10, 12, 14);
}
TWITE_INLINE U8 pack_u8(I16 a, I16 b) {
  const auto fit = [](I16 v) { return U8(min(max(v, I16{}), splat<int16_t>(255))); };
  return __builtin_shufflevector(fit(a), fit(b), 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26,
                                 28, 30);
}
// Puts pack_u8(pack_i16(a, b), pack_i16(c, d)) in the order a, b, c, d.
TWITE_INLINE U8 order_packed(U8 v) { return v; }
// Loads one or two quarters of a vector, placed so that two rounds of zips give them in order.
template <int kQuarters>
TWITE_INLINE U8 load_for_zips(const void* from) {
  return load_bytes<U8>(from, kQuarters * kLanes);
}

// table[index] for each byte, from a table of 256.
TWITE_INLINE U8 lookup(const uint8_t* table, U8 indices) {
  TWITE_UNROLL for (int i = 0; i < kBytes; ++i) indices[i] = table[indices[i]];
  return indices;
}

// a0 b0 a1 b1 ... from the low or the high half of each block.
TWITE_INLINE U8 zip_low(U8 a, U8 b) {
  return __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}
TWITE_INLINE U8 zip_high(U8 a, U8 b) {
  return __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15,
                                 31);
}
TWITE_INLINE I16 zip_low(I16 a, I16 b) {
  return __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
}
TWITE_INLINE I16 zip_high(I16 a, I16 b) {
  return __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
