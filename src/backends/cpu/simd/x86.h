#pragma once

#include <immintrin.h>

#include "backends/cpu/simd/types.h"

// The primitives of portable.h for AVX2 and AVX-512. Values are cast to __m256i or __m512i only at
// the intrinsic: GCC copies and spills accumulators that are held in those types.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

#ifdef __AVX512F__
#define TWITE_MM(name) _mm512_##name
using Bits = __m512i;
using HalfBits = __m256i;

TWITE_INLINE __mmask64 first_bytes(size_t n) { return n < 64 ? (1ULL << n) - 1 : ~0ULL; }
template <class V>
TWITE_INLINE V load_bytes(const void* from, size_t bytes) {
  return V(_mm512_maskz_loadu_epi8(first_bytes(bytes), from));
}
template <class V>
TWITE_INLINE void store_bytes(void* to, V v, size_t bytes) {
  _mm512_mask_storeu_epi8(to, first_bytes(bytes), Bits(v));
}
TWITE_INLINE __m128i load_quarter(const void* from) { return load<__m128i>(from); }
TWITE_INLINE uint32_t nonzero_lanes(I32 v) { return _mm512_test_epi32_mask(Bits(v), Bits(v)); }
TWITE_INLINE U8 order_packed(U8 v) {
  const I32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return U8(_mm512_permutexvar_epi32(Bits(order), Bits(v)));
}
template <int kQuarters>
TWITE_INLINE U8 load_for_zips(const void* from) {
  return order_packed(U8(kQuarters == 1 ? _mm512_castsi128_si512(load<__m128i>(from))
                                        : _mm512_castsi256_si512(load<__m256i>(from))));
}

// Permutes fetch two entries at a time, for the even bytes and for the odd ones.
TWITE_INLINE U8 lookup(const uint8_t* table, U8 indices) {
  const auto fetch = [table](U16 pairs) TWITE_INLINE_LAMBDA {
    const auto from = [=](const uint8_t* half) TWITE_INLINE_LAMBDA {
      return U16(_mm512_permutex2var_epi16(load<Bits>(half), Bits(pairs), load<Bits>(half + 64)));
    };
    return (pairs & 64) != 0 ? from(table + 128) : from(table);
  };
  const U16 even = fetch(U16(indices) >> 1), odd = fetch(U16(indices) >> 9);
  constexpr __mmask64 kOddBytes = 0xAAAA'AAAA'AAAA'AAAA;
  const U8 first = U8(_mm512_mask_blend_epi8(kOddBytes, Bits(even), Bits(odd << 8)));
  const U8 second = U8(_mm512_mask_blend_epi8(kOddBytes, Bits(even >> 8), Bits(odd)));
  return (indices & 1) != 0 ? second : first;
}
#else
#define TWITE_MM(name) _mm256_##name
using Bits = __m256i;
using HalfBits = __m128i;

template <class V>
TWITE_INLINE V load_bytes(const void* from, size_t bytes) {
  if (bytes % 4 == 0) {
    const I32 mask = I32{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int32_t>(bytes);
    return V(_mm256_maskload_epi32(static_cast<const int*>(from), Bits(mask)));
  }
  if (bytes > 16) {  // Put together in memory, it would be slow to load.
    const Vector<uint8_t, 16> order = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const auto last = load<__m128i>(static_cast<const char*>(from) + bytes - 16);
    const auto moved = __m128i(order + static_cast<uint8_t>(0x70 + 32 - bytes));
    return V(_mm256_set_m128i(_mm_shuffle_epi8(last, moved), load<__m128i>(from)));
  }
  V v{};
  copy_short(&v, from, bytes);
  return v;
}
template <class V>
TWITE_INLINE void store_bytes(void* to, V v, size_t bytes) {
  copy_short(to, &v, bytes);  // A masked store is microcoded on AMD.
}
TWITE_INLINE __m128i load_quarter(const void* from) { return _mm_loadu_si64(from); }
TWITE_INLINE uint32_t nonzero_lanes(I32 v) { return _mm256_movemask_ps(F32(v == 0)) ^ 255; }
TWITE_INLINE U8 order_packed(U8 v) {
  return U8(_mm256_permutevar8x32_epi32(Bits(v), Bits(I32{0, 4, 1, 5, 2, 6, 3, 7})));
}
template <int kQuarters>
TWITE_INLINE U8 load_for_zips(const void* from) {
  const Bits twice = kQuarters == 1 ? _mm256_set1_epi64x(load<int64_t>(from))
                                    : _mm256_broadcastsi128_si256(load<__m128i>(from));
  return U8(_mm256_permutevar_ps(__m256(twice), Bits(I32{0, 2, 0, 2, 1, 3, 1, 3})));
}

// A shuffle reads 16 entries by the low four bits, and gives zero if the top bit is set.
TWITE_INLINE U8 lookup(const uint8_t* table, U8 indices) {
  const auto from = [table](int first, U8 at) TWITE_INLINE_LAMBDA {
    return U8(
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load<__m128i>(table + first)), Bits(at)));
  };
  U8 found[8];
  TWITE_UNROLL for (int i = 0; i < 8; ++i) {
    found[i] = from(16 * i, indices) | from(128 + 16 * i, indices ^ 128);
  }
  TWITE_UNROLL for (int half = 4; half > 0; half /= 2) {
    indices += indices;
    TWITE_UNROLL for (int i = 0; i < half; ++i) found[i] =
        I8(indices) < 0 ? found[i + half] : found[i];
  }
  return found[0];
}
#endif

TWITE_INLINE I32 load_as_i32(const int8_t* p) {
  return I32(TWITE_MM(cvtepi8_epi32)(load_quarter(p)));
}
TWITE_INLINE I32 load_as_i32(const uint8_t* p) {
  return I32(TWITE_MM(cvtepu8_epi32)(load_quarter(p)));
}
TWITE_INLINE I16 load_as_i16(const int8_t* p) {
  return I16(TWITE_MM(cvtepi8_epi16)(load<HalfBits>(p)));
}
TWITE_INLINE I16 load_as_i16(const uint8_t* p) {
  return I16(TWITE_MM(cvtepu8_epi16)(load<HalfBits>(p)));
}

TWITE_INLINE F32 fma(F32 a, F32 b, F32 c) { return TWITE_MM(fmadd_ps)(a, b, c); }
TWITE_INLINE F32 min(F32 a, F32 b) { return TWITE_MM(min_ps)(a, b); }
TWITE_INLINE F32 max(F32 a, F32 b) { return TWITE_MM(max_ps)(a, b); }
TWITE_INLINE F32 at_least(F32 v, F32 low) { return max(low, v); }
TWITE_INLINE F32 at_most(F32 v, F32 high) { return min(high, v); }
TWITE_INLINE F32 sqrt(F32 v) { return TWITE_MM(sqrt_ps)(v); }
TWITE_INLINE I32 round_to_int(F32 v) { return I32(TWITE_MM(cvtps_epi32)(v)); }

// Only on x86, like nonzero_lanes: the sum of each two neighbouring products, saturated.
TWITE_INLINE I16 dot_byte_pairs(U8 a, I8 b) {
  return I16(TWITE_MM(maddubs_epi16)(Bits(a), Bits(b)));
}

using DotInput = uint8_t;

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
constexpr bool kHasDotQuads = true;

TWITE_INLINE I32 dot_pairs(I32 sum, I16 a, I16 b) {
  return I32(TWITE_MM(dpwssd_epi32)(Bits(sum), Bits(a), Bits(b)));
}
TWITE_INLINE I32 dot_quads(I32 sum, U8 a, I8 b) {
  return I32(TWITE_MM(dpbusd_epi32)(Bits(sum), Bits(a), Bits(b)));
}
#else
constexpr bool kHasDotQuads = false;

TWITE_INLINE I32 dot_pairs(I32 sum, I16 a, I16 b) {
  return I32(U32(sum) + U32(TWITE_MM(madd_epi16)(Bits(a), Bits(b))));
}
TWITE_INLINE I32 dot_quads(I32 sum, U8 a, I8 b) {
  sum = dot_pairs(sum, I16(U16(a) & 255), I16(U16(b) << 8) >> 8);
  return dot_pairs(sum, I16(U16(a) >> 8), I16(b) >> 8);
}
#endif

TWITE_INLINE I16 add_saturated(I16 a, I16 b) { return I16(TWITE_MM(adds_epi16)(Bits(a), Bits(b))); }
TWITE_INLINE I16 pack_i16(I32 a, I32 b) { return I16(TWITE_MM(packs_epi32)(Bits(a), Bits(b))); }
TWITE_INLINE U8 pack_u8(I16 a, I16 b) { return U8(TWITE_MM(packus_epi16)(Bits(a), Bits(b))); }
TWITE_INLINE U8 zip_low(U8 a, U8 b) { return U8(TWITE_MM(unpacklo_epi8)(Bits(a), Bits(b))); }
TWITE_INLINE U8 zip_high(U8 a, U8 b) { return U8(TWITE_MM(unpackhi_epi8)(Bits(a), Bits(b))); }
TWITE_INLINE I16 zip_low(I16 a, I16 b) { return I16(TWITE_MM(unpacklo_epi16)(Bits(a), Bits(b))); }
TWITE_INLINE I16 zip_high(I16 a, I16 b) { return I16(TWITE_MM(unpackhi_epi16)(Bits(a), Bits(b))); }

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
