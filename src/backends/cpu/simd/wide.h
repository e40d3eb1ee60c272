#pragma once

#include "backends/cpu/simd/vector.h"

// Primitives for results that must be exact, f16, and stores that pass the caches by.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

using U64 = Vector<uint64_t>;
using Halves = Vector<uint16_t, kLanes>;  // The bits of as many f16 as an F32 has lanes.

#ifdef __AVX2__
TWITE_INLINE U32 magnitude(I32 v) { return U32(TWITE_MM(abs_epi32)(Bits(v))); }
TWITE_INLINE U16 multiply_high(U16 a, U16 b) {
  return U16(TWITE_MM(mulhi_epu16)(Bits(a), Bits(b)));
}
TWITE_INLINE I16 multiply_high(I16 a, I16 b) {
  return I16(TWITE_MM(mulhi_epi16)(Bits(a), Bits(b)));
}
TWITE_INLINE U64 multiply_lows(U64 a, U64 b) { return U64(TWITE_MM(mul_epu32)(Bits(a), Bits(b))); }
TWITE_INLINE F32 product_error(F32 a, F32 b) { return fma(a, b, -(a * b)); }
TWITE_INLINE F32 from_halves(Halves v) { return TWITE_MM(cvtph_ps)(HalfBits(v)); }
TWITE_INLINE Halves to_halves(F32 v) { return Halves(TWITE_MM(cvtps_ph)(v, 0)); }
#elif defined(TWITE_NEON)
TWITE_INLINE U32 magnitude(I32 v) { return U32(vabsq_s32(v)); }
TWITE_INLINE U16 multiply_high(U16 a, U16 b) {
  return vuzp2q_u16(U16(vmull_u16(vget_low_u16(a), vget_low_u16(b))), U16(vmull_high_u16(a, b)));
}
TWITE_INLINE I16 multiply_high(I16 a, I16 b) {
  return vuzp2q_s16(I16(vmull_s16(vget_low_s16(a), vget_low_s16(b))), I16(vmull_high_s16(a, b)));
}
TWITE_INLINE U64 multiply_lows(U64 a, U64 b) { return vmull_u32(vmovn_u64(a), vmovn_u64(b)); }
TWITE_INLINE F32 product_error(F32 a, F32 b) { return fma(a, b, -(a * b)); }
TWITE_INLINE F32 from_halves(Halves v) { return vcvt_f32_f16(vreinterpret_f16_u16(v)); }
TWITE_INLINE Halves to_halves(F32 v) { return vreinterpret_u16_f16(vcvt_f16_f32(v)); }
#else
TWITE_INLINE U32 magnitude(I32 v) { return v < 0 ? -U32(v) : U32(v); }

// The upper half of each product.
TWITE_INLINE U16 multiply_high(U16 a, U16 b) {
  return U16((U32(a) & 0xffff) * (U32(b) & 0xffff) >> 16 |
             ((U32(a) >> 16) * (U32(b) >> 16) & 0xffff0000));
}
TWITE_INLINE I16 multiply_high(I16 a, I16 b) {
  return I16(multiply_high(U16(a), U16(b)) - U16((a >> 15) & b) - U16((b >> 15) & a));
}
// The whole product of each lane's low 32 bits.
TWITE_INLINE U64 multiply_lows(U64 a, U64 b) { return (a & 0xffffffff) * (b & 0xffffffff); }

// What rounding takes from a * b.
TWITE_INLINE F32 product_error(F32 a, F32 b) {
  using F64 = Vector<double, kLanes>;
  return __builtin_convertvector(__builtin_convertvector(a, F64) * __builtin_convertvector(b, F64) -
                                     __builtin_convertvector(a * b, F64),
                                 F32);
}

constexpr int32_t kHalfRebias = (127 - 15) << 23;

TWITE_INLINE F32 from_halves(Halves v) {
  const I32 bits = __builtin_convertvector(v, I32), size = bits & 0x7fff;
  const I32 normal = (size << 13) + kHalfRebias + ((size >= 0x7c00) & kHalfRebias);
  return F32(U32(bits & 0x8000) << 16 |
             U32(size < 0x400 ? I32(to_float(size) * 0x1p-24f) : normal));
}
// To nearest even.
TWITE_INLINE Halves to_halves(F32 v) {
  const I32 size = I32(abs(v)), subnormal = I32(abs(v) + 0.5f) & 0x7ff;
  const I32 normal = min((size - kHalfRebias + 0xfff + (size >> 13 & 1)) >> 13, splat(0x7c00));
  const I32 number = size > 0x7f800000 ? splat(0x7e00) : size < 0x38800000 ? subnormal : normal;
  return __builtin_convertvector((I32(v) >> 16 & 0x8000) | number, Halves);
}
#endif

// A store at a multiple of kBytes that need not read its line first. Other threads are sure to see
// it only after finish_streams.
#ifdef __AVX2__
template <class V>
TWITE_INLINE void stream(void* to, V v) {
  TWITE_MM(stream_ps)(static_cast<float*>(to), F32(v));
}
TWITE_INLINE void finish_streams() { _mm_sfence(); }
#else
template <class V>
TWITE_INLINE void stream(void* to, V v) {
  store(to, v);
}
TWITE_INLINE void finish_streams() {}
#endif

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
