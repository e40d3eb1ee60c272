#pragma once

#include "backends/cpu/simd/vector.h"

// Float functions, good to a few units in the last place unless stated. NaN stays NaN.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
TWITE_INLINE F32 polynomial([[maybe_unused]] F32 x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return fma(polynomial(x, rest...), x, splat(c0));
  }
}

// 2^n e^r with |r| <= ln(2) / 2. Gives zero below 2^-125.5.
TWITE_INLINE F32 exp(F32 x) {
  x = clamp(x, splat(-87.5f), splat(89.0f));
  const F32 magic = splat(0x1.8p23f + 126);  // Leaves the exponent of 2^(n-1) in the low bits.
  const F32 shifted = fma(x, splat(1.44269504f), magic), n = shifted - magic;
  const F32 r = fma(n, splat(2.12194440e-4f), fma(n, splat(-0.693359375f), x));
  const F32 twice = polynomial(r, 2.0f, 2.0f, 1.0f, 2.0f / 6, 2.0f / 24, 2.0f / 120, 2.0f / 720);
  return twice * F32(U32(shifted) << 23);
}

TWITE_INLINE F32 expm1(F32 x) {
  const F32 small =
      x * polynomial(x, 1.0f, 1.0f / 2, 1.0f / 6, 1.0f / 24, 1.0f / 120, 1.0f / 720, 1.0f / 5040);
  return abs(x) < 0.35f ? small : exp(x) - 1.0f;
}

// log((1 + s) / (1 - s)) for |s| <= 1/3.
TWITE_INLINE F32 twice_atanh(F32 s) {
  return s * polynomial(s * s, 2.0f, 2.0f / 3, 2.0f / 5, 2.0f / 7, 2.0f / 9, 2.0f / 11, 2.0f / 13);
}

// n log(2) + log(m), with m within a factor of sqrt(2) of one.
TWITE_INLINE F32 log(F32 x) {
  const I32 subnormal = x < 0x1p-126f;
  const U32 bits = U32(subnormal ? x * 0x1p24f : x);
  const I32 n = I32(bits - U32(splat(0.70710678f))) >> 23;
  const F32 m = F32(bits - (U32(n) << 23));
  const F32 y =
      fma(to_float(n - (subnormal & 24)), splat(0.69314718f), twice_atanh((m - 1.0f) / (m + 1.0f)));
  const F32 infinity = splat(__builtin_inff());
  return x > 0.0f ? (x < infinity ? y : x) : (x == 0.0f ? -infinity : splat(__builtin_nanf("")));
}

TWITE_INLINE F32 softplus(F32 x) {
  const F32 e = exp(-abs(x));
  return at_least(x, F32{}) + twice_atanh(e / (e + 2.0f));
}

// Replaces each x with 1 + exp(-x), as 1 + 2^n p(r) with x = r - n log(2).
template <int kCount>
TWITE_INLINE void logistic_divisors(F32 (&x)[kCount]) {
  const F32 magic = splat(0x1.8p23f + 127);  // Leaves the exponent of 2^n in the low bits.
  F32 shifted[kCount], p[kCount];
#define TWITE_EACH(assignment) \
  TWITE_UNROLL for (int i = 0; i < kCount; ++i) keep_in_order(assignment)
  TWITE_EACH(x[i] = clamp(x[i], splat(-88.7f), splat(87.0f)));
  TWITE_EACH(shifted[i] = fma(x[i], splat(-1.44269504f), magic));
  TWITE_EACH(p[i] = shifted[i] - magic);
  TWITE_EACH(x[i] = fma(p[i], splat(0.693147182f), x[i]));
  TWITE_EACH(p[i] = fma(x[i], splat(-0.00829030827f), splat(0.0418979662f)));
  TWITE_EACH(p[i] = fma(p[i], x[i], splat(-0.166676365f)));
  TWITE_EACH(p[i] = fma(p[i], x[i], splat(0.499991493f)));
  TWITE_EACH(p[i] = fma(p[i], x[i], splat(-0.999999707f)));
  TWITE_EACH(p[i] = fma(p[i], x[i], splat(1.0f)));
  TWITE_EACH(x[i] = fma(p[i], F32(U32(shifted[i]) << 23), splat(1.0f)));
#undef TWITE_EACH
}

TWITE_INLINE F32 sigmoid(F32 x) { return 1.0f / (1.0f + exp(-x)); }
TWITE_INLINE F32 swish(F32 x) { return x / (1.0f + exp(-x)); }

TWITE_INLINE F32 tanh(F32 x) {
  const F32 small = x * polynomial(x * x, 1.0f, -1.0f / 3, 2.0f / 15, -17.0f / 315, 62.0f / 2835);
  return abs(x) < 0.25f ? small : 1.0f - 2.0f / (1.0f + exp(x + x));
}

// 1 - erf(x) for x >= 0, within 3e-7 (Abramowitz and Stegun, 7.1.26).
TWITE_INLINE F32 erfc_of_positive(F32 x) {
  const F32 t = 1.0f / fma(x, splat(0.3275911f), splat(1.0f));
  return t * exp(-x * x) *
         polynomial(t, 0.254829592f, -0.284496736f, 1.421413741f, -1.453152027f, 1.061405429f);
}

TWITE_INLINE F32 copy_sign(F32 magnitude, F32 sign) {
  return F32(U32(abs(magnitude)) | (U32(sign) & 0x80000000));
}

TWITE_INLINE F32 erf(F32 x) {
  const F32 series = polynomial(x * x, 1.0f, -1.0f / 3, 1.0f / 10, -1.0f / 42, 1.0f / 216,
                                -1.0f / 1320, 1.0f / 9360, -1.0f / 75600);
  return abs(x) < 0.8f ? x * 1.12837917f * series : copy_sign(1.0f - erfc_of_positive(abs(x)), x);
}

// The normal distribution as a ratio of polynomials, within 2e-7.
TWITE_INLINE F32 gelu(F32 x) {
  const F32 limit = splat(5.4f), t = at_most(x, limit), u = t * t;
  const F32 ratio = polynomial(u, 0.398942232f, 0.033372283f, 4.65085451e-3f, 1.64322264e-4f,
                               6.36002596e-6f, 2.33867112e-8f) /
                    polynomial(u, 1.0f, 0.250317991f, 0.0283787176f, 1.8589847e-3f, 7.24003767e-5f,
                               1.2165907e-6f);
  return x * (x > -limit ? fma(t, ratio, splat(0.5f)) : F32{});
}
TWITE_INLINE F32 gelu_tanh(F32 x) {
  return x / (1.0f + exp(x * polynomial(x * x, -1.59576912f, -1.59576912f * 0.044715f)));
}

#ifdef TWITE_NEON
TWITE_INLINE F32 round(F32 x) { return vrndnq_f32(x); }
TWITE_INLINE F32 floor(F32 x) { return vrndmq_f32(x); }
TWITE_INLINE F32 min_or_nan(F32 a, F32 b) { return vminq_f32(a, b); }
TWITE_INLINE F32 max_or_nan(F32 a, F32 b) { return vmaxq_f32(a, b); }
#else
// To nearest even.
TWITE_INLINE F32 round(F32 x) {
  return abs(x) < 0x1p23f ? copy_sign(abs(x) + 0x1p23f - 0x1p23f, x) : x;
}
TWITE_INLINE F32 floor(F32 x) { return round(x) > x ? round(x) - 1.0f : round(x); }

// These pass NaN on from either side: a true comparison is all ones, which is a NaN.
// NOLINTBEGIN(misc-redundant-expression)
TWITE_INLINE F32 min_or_nan(F32 a, F32 b) { return F32(I32(min(a, b)) | (a != a)); }
TWITE_INLINE F32 max_or_nan(F32 a, F32 b) { return F32(I32(max(a, b)) | (a != a)); }
// NOLINTEND(misc-redundant-expression)
#endif

TWITE_INLINE F32 hard_sigmoid(F32 x, F32 slope, F32 offset) {
  return clamp(fma(x, slope, offset), F32{}, splat(1.0f));
}
TWITE_INLINE F32 hard_swish(F32 x) { return x * hard_sigmoid(x, splat(1.0f / 6), splat(0.5f)); }
TWITE_INLINE F32 prelu(F32 x, F32 slope) { return x < 0.0f ? x * slope : x; }

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
