#pragma once

#include "backends/cpu/simd/vector.h"

// Integer arithmetic with results wider than its operands. NEON widens as it adds or multiplies.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

#ifdef TWITE_NEON
TWITE_INLINE I32 widened(I16x4 v) { return vmovl_s16(v); }

TWITE_INLINE void add_quarters(I32 (&sums)[4], U8 x) {
  const I16 low = I16(vmovl_u8(vget_low_u8(x))), high = I16(vmovl_high_u8(x));
  sums[0] = vaddw_s16(sums[0], vget_low_s16(low));
  sums[1] = vaddw_high_s16(sums[1], low);
  sums[2] = vaddw_s16(sums[2], vget_low_s16(high));
  sums[3] = vaddw_high_s16(sums[3], high);
}

TWITE_INLINE void add_weighted(I32 (&sums)[2], I16 x, I16 y, int32_t weights) {
  const I16 w = I16(splat(weights));
  sums[0] = vmlal_laneq_s16(vmlal_laneq_s16(sums[0], vget_low_s16(x), w, 0), vget_low_s16(y), w, 1);
  sums[1] = vmlal_high_laneq_s16(vmlal_high_laneq_s16(sums[1], x, w, 0), y, w, 1);
}

TWITE_INLINE I32 dot_blocks(I32 sum, I16 a, I16 b) {
  return vmlal_high_s16(vmlal_s16(sum, vget_low_s16(a), vget_low_s16(b)), a, b);
}

TWITE_INLINE I32 even_products(I16 a, I16 b) {
  return vmull_s16(vmovn_s32(I32(a)), vmovn_s32(I32(b)));
}
TWITE_INLINE I32 odd_products(I16 a, I16 b) {
  return vmull_s16(vshrn_n_s32(I32(a), 16), vshrn_n_s32(I32(b), 16));
}
#else
TWITE_INLINE I32 widened(Vector<int16_t, kLanes> v) { return __builtin_convertvector(v, I32); }

// The quarters are those of Quantizer::by_block.
TWITE_INLINE void add_quarters(I32 (&sums)[4], U8 x) {
  const I16 low = I16(zip_low(x, U8{})), high = I16(zip_high(x, U8{}));
  sums[0] += I32(zip_low(low, I16{}));
  sums[1] += I32(zip_high(low, I16{}));
  sums[2] += I32(zip_low(high, I16{}));
  sums[3] += I32(zip_high(high, I16{}));
}

// Adds x times the low half of `weights` and y times the high half, in the order pack_i16 undoes.
TWITE_INLINE void add_weighted(I32 (&sums)[2], I16 x, I16 y, int32_t weights) {
  sums[0] = dot_pairs(sums[0], zip_low(x, y), I16(splat(weights)));
  sums[1] = dot_pairs(sums[1], zip_high(x, y), I16(splat(weights)));
}

// Adds each product to some lane of its own 16-byte block.
TWITE_INLINE I32 dot_blocks(I32 sum, I16 a, I16 b) { return dot_pairs(sum, a, b); }

// The products of the elements at even places, and at odd ones.
TWITE_INLINE I32 even_products(I16 a, I16 b) { return dot_pairs(I32{}, I16(U32(a) & 0xffff), b); }
TWITE_INLINE I32 odd_products(I16 a, I16 b) {
  return dot_pairs(I32{}, I16(U32(a) & 0xffff0000), b);
}
#endif

TWITE_INLINE I32 widened(I32 v) { return v; }

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
