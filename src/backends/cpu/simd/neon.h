#pragma once

#include <arm_neon.h>

#include "backends/cpu/simd/types.h"

// The primitives of portable.h for 64-bit Arm, and its multiplies by a Lane.

// The body of such a multiply. Given the intrinsics, GCC loads the lanes one by one and copies the
// sums from register to register. Lanes of 16 bits must be in the lower registers, "x".
#define TWITE_BY_LANE(instruction, registers, sum, lane, vector)                           \
  asm(instruction "[%c3]" : "+w"(sum) : "w"(vector), registers((lane).bits), "n"(kIndex)); \
  return sum

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// Half a register: the weights that a widening multiply takes.
using I16x4 = Vector<int16_t, kLanes>;

// From pieces that may overlap. Put together in memory, the vector would wait for their stores.
template <class V>
TWITE_INLINE V load_bytes(const void* from, size_t bytes) {
  const auto* at = static_cast<const uint8_t*>(from);
  const auto placed = [at]<class T>(T, size_t i) { return uint64_t{load<T>(at + i)} << 8 * i; };
  uint64_t low = 0, high = 0;
  if (bytes > 8) {
    low = load<uint64_t>(at);
    high = load<uint64_t>(at + bytes - 8) >> 8 * (kBytes - bytes);
  } else if (bytes >= 4) {
    low = placed(uint32_t{}, 0) | placed(uint32_t{}, bytes - 4);
  } else if (bytes > 0) {
    low = placed(uint8_t{}, 0) | placed(uint8_t{}, bytes / 2) | placed(uint8_t{}, bytes - 1);
  }
  return V(Vector<uint64_t>{low, high});
}
template <class V>
TWITE_INLINE void store_bytes(void* to, V v, size_t bytes) {
  copy_short(to, &v, bytes);
}

template <int kQuarters>
TWITE_INLINE U8 load_for_zips(const void* from) {
  if constexpr (kQuarters == 2) return vcombine_u8(load<uint8x8_t>(from), uint8x8_t{});
  // The load clears the other lanes, but GCC 12 would clear a register and insert into it.
  U8 v;
  asm("ldr %s0, %1" : "=w"(v) : "m"(*static_cast<const Unaligned<float>*>(from)));
  return v;
}
TWITE_INLINE I16 load_as_i16(const int8_t* from) { return vmovl_s8(load<int8x8_t>(from)); }
TWITE_INLINE I16 load_as_i16(const uint8_t* from) { return I16(vmovl_u8(load<uint8x8_t>(from))); }
TWITE_INLINE I32 load_as_i32(const int8_t* from) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8(I8(load_for_zips<1>(from))))));
}
TWITE_INLINE I32 load_as_i32(const uint8_t* from) {
  return I32(vmovl_u16(vget_low_u16(vmovl_u8(vget_low_u8(load_for_zips<1>(from))))));
}

TWITE_INLINE F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
template <int kIndex>
TWITE_INLINE F32 fma(Lane<kIndex> a, F32 b, F32 c) {
  TWITE_BY_LANE("fmla %0.4s, %1.4s, %2.s", "w", c, a, b);
}
TWITE_INLINE F32 at_least(F32 v, F32 low) { return vmaxq_f32(v, low); }
TWITE_INLINE F32 at_most(F32 v, F32 high) { return vminq_f32(v, high); }
TWITE_INLINE F32 min_number(F32 v, F32 number) { return vminnmq_f32(v, number); }
TWITE_INLINE F32 max_number(F32 v, F32 number) { return vmaxnmq_f32(v, number); }
TWITE_INLINE F32 sqrt(F32 v) { return vsqrtq_f32(v); }
TWITE_INLINE I32 round_to_int(F32 v) { return vcvtnq_s32_f32(v); }

// Only on Arm: sum + a * b, from int16. It takes half the instructions of dot_pairs.
template <int kIndex>
TWITE_INLINE I32 add_products(I32 sum, Lane<kIndex> a, I16x4 b) {
  TWITE_BY_LANE("smlal %0.4s, %1.4h, %2.h", "x", sum, a, b);
}

TWITE_INLINE I32 dot_pairs(I32 sum, I16 a, I16 b) {
  const I32 pairs = vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
  return I32(U32(sum) + U32(pairs));
}

using DotInput = int8_t;

#ifdef __ARM_FEATURE_DOTPROD
constexpr bool kHasDotQuads = true;

TWITE_INLINE I32 dot_quads(I32 sum, I8 a, I8 b) { return vdotq_s32(sum, a, b); }
template <int kIndex>
TWITE_INLINE I32 dot_quads(I32 sum, Lane<kIndex> a, I8 b) {
  TWITE_BY_LANE("sdot %0.4s, %1.16b, %2.4b", "w", sum, a, b);
}
// Both operands have the sign of the second.
template <int kIndex>
TWITE_INLINE I32 dot_quads(I32 sum, Lane<kIndex> a, U8 b) {
  TWITE_BY_LANE("udot %0.4s, %1.16b, %2.4b", "w", sum, a, b);
}
#else
constexpr bool kHasDotQuads = false;

TWITE_INLINE I32 dot_quads(I32 sum, I8 a, I8 b) {
  const I32 low = vpaddlq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)));
  return I32(U32(sum) + U32(vpaddq_s32(low, vpaddlq_s16(vmull_high_s8(a, b)))));
}
#endif

TWITE_INLINE I16 add_saturated(I16 a, I16 b) { return vqaddq_s16(a, b); }
TWITE_INLINE I16 pack_i16(I32 a, I32 b) { return vqmovn_high_s32(vqmovn_s32(a), b); }
TWITE_INLINE U8 pack_u8(I16 a, I16 b) { return vqmovun_high_s16(vqmovun_s16(a), b); }
TWITE_INLINE U8 order_packed(U8 v) { return v; }

// An instruction reads 64 entries, and leaves the lanes whose index lies beyond them.
TWITE_INLINE U8 lookup(const uint8_t* table, U8 indices) {
  U8 found = vqtbl4q_u8(vld1q_u8_x4(table), indices);
  TWITE_UNROLL for (int first = 64; first < 256; first += 64) {
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + first), indices - static_cast<uint8_t>(first));
  }
  return found;
}

TWITE_INLINE U8 zip_low(U8 a, U8 b) { return vzip1q_u8(a, b); }
TWITE_INLINE U8 zip_high(U8 a, U8 b) { return vzip2q_u8(a, b); }
TWITE_INLINE I16 zip_low(I16 a, I16 b) { return vzip1q_s16(a, b); }
TWITE_INLINE I16 zip_high(I16 a, I16 b) { return vzip2q_s16(a, b); }

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
