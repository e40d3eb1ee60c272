// The element-wise operators, under the names that they print as. Arguments are variables.

// Activations need no correctly rounded quotient. NVIDIA's fast one is known to be within 2 ulp.
#if HAS_PTX
#define LOGISTIC(top, x) native_divide(top, 1.0f + exp(-(x)))
#else
#define LOGISTIC(top, x) (top / (1.0f + exp(-(x))))
#endif

// Where `/` may be 2.5 ulp off, floor(6 / 3) could be 1. One correction puts that right.
#ifdef ROUGH_DIVISION
float quotient(float a, float b) {
  const float inverse = 1.0f / b, rough = a * inverse;
  const float corrected = fma(fma(-rough, b, a), inverse, rough);
  return isnormal(corrected) && isnormal(inverse) ? corrected : a / b;
}
#else
#define quotient(a, b) (a / b)
#endif

#define FLOAT_abs(x, alpha, beta) fabs(x)
#define FLOAT_neg(x, alpha, beta) (-x)
#define FLOAT_sign(x, alpha, beta) (x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x)
#define FLOAT_clamp(x, alpha, beta) clamped(x, alpha, beta)
#define FLOAT_floor(x, alpha, beta) floor(x)
#define FLOAT_ceil(x, alpha, beta) ceil(x)
#define FLOAT_round(x, alpha, beta) rint(x)
#define FLOAT_reciprocal(x, alpha, beta) (1.0f / x)
#define FLOAT_sqrt(x, alpha, beta) sqrt(x)
#define FLOAT_rsqrt(x, alpha, beta) rsqrt(x)
#define FLOAT_exp(x, alpha, beta) exp(x)
#define FLOAT_log(x, alpha, beta) log(x)
#define FLOAT_erf(x, alpha, beta) erf(x)
#define FLOAT_sin(x, alpha, beta) sin(x)
#define FLOAT_cos(x, alpha, beta) cos(x)
#define FLOAT_tan(x, alpha, beta) tan(x)
#define FLOAT_asin(x, alpha, beta) asin(x)
#define FLOAT_acos(x, alpha, beta) acos(x)
#define FLOAT_atan(x, alpha, beta) atan(x)
#define FLOAT_sinh(x, alpha, beta) sinh(x)
#define FLOAT_cosh(x, alpha, beta) cosh(x)
#define FLOAT_tanh(x, alpha, beta) tanh(x)
#define FLOAT_asinh(x, alpha, beta) asinh(x)
#define FLOAT_acosh(x, alpha, beta) acosh(x)
#define FLOAT_atanh(x, alpha, beta) atanh(x)
#define FLOAT_sigmoid(x, alpha, beta) LOGISTIC(1.0f, x)
#define FLOAT_softplus(x, alpha, beta) ((x > 0.0f ? x : 0.0f) + log1p(exp(-fabs(x))))
#define FLOAT_swish(x, alpha, beta) LOGISTIC(x, x)
#define FLOAT_gelu(x, alpha, beta) (0.5f * x * (1.0f + erf(x * M_SQRT1_2_F)))
#define FLOAT_gelu_tanh(x, alpha, beta) LOGISTIC(x, 1.5957691216f * (x + 0.044715f * x * x * x))
#define FLOAT_elu(x, alpha, beta) (x < 0.0f ? alpha * expm1(x) : x)
#define FLOAT_leaky_relu(x, alpha, beta) (x < 0.0f ? alpha * x : x)
#define FLOAT_hard_sigmoid(x, alpha, beta) clamped(MAD(alpha, x, beta), 0.0f, 1.0f)
#define FLOAT_hard_swish(x, alpha, beta) (x * clamped(MAD(x, 1.0f / 6, 0.5f), 0.0f, 1.0f))

#define FLOORED(remainder, b) (remainder != 0 && (remainder < 0) != (b < 0))
#define FLOAT_add(a, b) (a + b)
#define FLOAT_sub(a, b) (a - b)
#define FLOAT_mul(a, b) (a * b)
#define FLOAT_div(a, b) quotient(a, b)
#define FLOAT_floor_div(a, b) floor(quotient(a, b))
#define FLOAT_mod(a, b) fmod(a, b)
#define FLOAT_floor_mod(a, b) (FLOORED(fmod(a, b), b) ? fmod(a, b) + b : fmod(a, b))
#define FLOAT_min(a, b) (a < b || isnan(a) ? a : b)
#define FLOAT_max(a, b) (a > b || isnan(a) ? a : b)
#define FLOAT_pow(a, b) pow(a, b)
#define FLOAT_prelu(a, b) (a < 0.0f ? a * b : a)
#define FLOAT_atan2(a, b) atan2(a, b)

// These wrap, so they work in U, an unsigned type as wide as the operands. The caller narrows the
// result, and has dealt with a zero divisor.
#define INTEGER_abs(U, x) (x < 0 ? -(U)x : (U)x)
#define INTEGER_neg(U, x) (-(U)x)
#define INTEGER_sign(U, x) (x < 0 ? -1 : x != 0)
#define INTEGER_not(U, x) (~x)

// Dividing the lowest integer by -1 would trap, so 1 stands in for it.
#define IS_MINUS_ONE(b) (b < 0 && b == -1)
#define SAFE(b) (IS_MINUS_ONE(b) ? 1 : b)
#define INTEGER_add(U, a, b) ((U)a + (U)b)
#define INTEGER_sub(U, a, b) ((U)a - (U)b)
#define INTEGER_mul(U, a, b) ((U)a * (U)b)
#define INTEGER_div(U, a, b) (IS_MINUS_ONE(b) ? -(U)a : (U)(a / SAFE(b)))
#define INTEGER_floor_div(U, a, b) (INTEGER_div(U, a, b) - FLOORED(a % SAFE(b), b))
#define INTEGER_mod(U, a, b) (a % SAFE(b))
#define INTEGER_floor_mod(U, a, b) (a % SAFE(b) + (FLOORED(a % SAFE(b), b) ? b : 0))
#define INTEGER_min(U, a, b) min(a, b)
#define INTEGER_max(U, a, b) max(a, b)
#define INTEGER_pow(U, a, b) integer_power(a, b)
#define INTEGER_prelu(U, a, b) (a < 0 ? (U)a * (U)b : (U)a)
#define INTEGER_and(U, a, b) (a & b)
#define INTEGER_or(U, a, b) (a | b)
#define INTEGER_xor(U, a, b) (a ^ b)
#define FITS(U, count) ((U)count < 8 * sizeof(U))
#define INTEGER_shift_left(U, a, b) (FITS(U, b) ? (U)a << b : 0)
#define INTEGER_shift_right(U, a, b) (FITS(U, b) ? a >> b : a < 0 ? -1 : 0)

ulong integer_power(long base, long exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  ulong result = 1;
  for (ulong factor = base; exponent != 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) result *= factor;
  }
  return result;
}
