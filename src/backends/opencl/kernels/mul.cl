// The steps of ops/mul_arithmetic.h that take more than an expression. None needs f64.

// product * multiplier / 2^shift in quarters, with the last bit set if any more was dropped. Past
// 2^40 it keeps its low bits and stays that large, so that it both wraps and saturates as it should.
long scaled_quarters(long product, uint multiplier, int shift) {
  const ulong size = abs(product), factor = (ulong)multiplier << 2, limit = 1UL << 40;
  ulong low = size * factor, high = mul_hi(size, factor), dropped = 0;
  if (shift >= 64) dropped = low, low = high, high = 0, shift -= 64;
  dropped |= low & ((1UL << shift) - 1);
  low = low >> shift | high << 1 << (63 - shift);
  const bool is_large = high >> shift != 0 || low >= limit;
  const long quarters = low % limit | (is_large ? limit : 0) | (dropped != 0 ? 1 : 0);
  return product < 0 ? -quarters : quarters;
}

// x / divisor, correctly rounded, and then rounded to an integer with ties away from zero. One
// correction is enough for the quotient, since the host has rounded `inverse` correctly.
int rounded_quotient(float x, float divisor, float inverse) {
  const float rough = x * inverse, exact = fma(fma(-rough, divisor, x), inverse, rough);
  return convert_int(exact + copysign(0x1.fffffep-2f, exact));
}

// a * b with its last bit set if it is inexact, so that rounding it to f16 rounds only once.
float product_to_odd(float a, float b) {
  const float product = a * b, error = fma(a, b, -product);
  const int bits = as_int(product), too_large = (bits ^ as_int(error)) < 0;
  return fabs(error) > 0.0f ? as_float((bits - too_large) | 1) : product;
}

// A complex number is loaded and stored as one integer.
#define UNPACK_float32(bits) as_float2(bits)
#define UNPACK_float16(bits) (float2)(from_f16(as_ushort2(bits).x), from_f16(as_ushort2(bits).y))
#define PACK_float32(re, im) as_ulong((float2)(re, im))
#define PACK_float16(re, im) as_uint((ushort2)(to_f16(re), to_f16(im)))
