#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/simd/dequantize.h"
#include "backends/cpu/simd/fold.h"
#include "backends/cpu/simd/int16.h"
#include "backends/cpu/simd/math.h"
#include "backends/cpu/simd/quantize.h"
#include "base/portable_math.h"

namespace twite::cpu {
namespace {

// Calls step(i, n) on pieces of kStep elements, then on what is left.
template <int kStep, class Step>
TWITE_INLINE void for_each_piece(ptrdiff_t count, Step step) {
  ptrdiff_t i = 0;
  for (; i + kStep <= count; i += kStep) step(i, kStep);
  if (i < count) step(i, count - i);
}

template <class T, class F>
TWITE_INLINE void map(const void* from, void* to, ptrdiff_t count, F f) {
  for_each_piece<kBytes / sizeof(T)>(count, [=](ptrdiff_t i, ptrdiff_t n) TWITE_INLINE_LAMBDA {
    store_first(static_cast<T*>(to) + i, f(load_first(static_cast<const T*>(from) + i, n)), n);
  });
}

// kFunction takes x, or x with alpha and beta.
template <auto kFunction>
void unary(const MapParameters& parameters, const void* from, void* to, ptrdiff_t count) {
  const F32 alpha = splat(parameters.alpha), beta = splat(parameters.beta);
  map<float>(from, to, count, [=](F32 x) TWITE_INLINE_LAMBDA {
    if constexpr (requires { kFunction(x); }) {
      return kFunction(x);
    } else {
      return kFunction(x, alpha, beta);
    }
  });
}

TWITE_INLINE F32 neg(F32 x) { return -x; }
TWITE_INLINE F32 sign(F32 x) { return abs(x) > 0.0f ? copy_sign(splat(1.0f), x) : x; }
TWITE_INLINE F32 ceil(F32 x) { return -floor(-x); }
TWITE_INLINE F32 reciprocal(F32 x) { return 1.0f / x; }
TWITE_INLINE F32 rsqrt(F32 x) { return 1.0f / sqrt(x); }
TWITE_INLINE F32 elu(F32 x, F32 alpha, F32 /*beta*/) { return x < 0.0f ? alpha * expm1(x) : x; }
TWITE_INLINE F32 leaky_relu(F32 x, F32 alpha, F32 /*beta*/) { return prelu(x, alpha); }

// Takes whole or half turns off in doubles, with pi in two parts whose first multiplies exactly.
template <bool kCosine>
TWITE_INLINE F32 sine(F32 x) {
  using F64 = Vector<double, kLanes>;
  const I32 is_huge = abs(x) > 1e5f;
  const F32 shifted = fma(x, splat(0.318309886f), splat(kCosine ? 0.5f : 0.0f)) + 0x1.8p23f;
  const F64 turns = __builtin_convertvector(shifted - 0x1.8p23f - (kCosine ? 0.5f : 0.0f), F64);
  const F32 r = __builtin_convertvector(
      __builtin_convertvector(x, F64) - turns * 0x1.921fb544p1 - turns * 0x1.0b4611a626331p-33,
      F32);
  F32 y = r * polynomial(r * r, 1.0f, -1.0f / 6, 1.0f / 120, -1.0f / 5040, 1.0f / 362880,
                         -1.0f / 39916800);
  y = F32(U32(y) ^ U32(shifted) << 31);
  if (sum_lanes(is_huge)[0] == 0) return y;
  for (int i = 0; i < kLanes; ++i) {
    if (is_huge[i]) y[i] = static_cast<float>(kCosine ? portable::cos(x[i]) : portable::sin(x[i]));
  }
  return y;
}

void quantize(const MapParameters& parameters, const void* from, void* to, ptrdiff_t count) {
  const Quantizer quantizer(parameters.output);
  const F32 scale = splat(parameters.alpha), below_all = splat(-512.0f);
  for_each_piece<kBytes>(count, [=](ptrdiff_t i, ptrdiff_t n) TWITE_INLINE_LAMBDA {
    F32 x[4] = {};
    TWITE_UNROLL for (int q = 0; q < 4; ++q) {
      if (q * kLanes >= n) break;
      const float* quarter = static_cast<const float*>(from) + i + q * kLanes;
      x[q] =
          max_number(load_first(quarter, n - q * kLanes) / scale, below_all);  // NaN goes lowest.
    }
    store_first(static_cast<uint8_t*>(to) + i, quantizer(x[0], x[1], x[2], x[3]), n);
  });
}

void dequantize(const MapParameters& parameters, const void* from, void* to, ptrdiff_t count) {
  const ByteOperand input = parameters.input;
  for_each_piece<kLanes>(count, [=](ptrdiff_t i, ptrdiff_t n) TWITE_INLINE_LAMBDA {
    const I32 x = load_first_as_i32(static_cast<const uint8_t*>(from) + i, n) ^ input.flip;
    store_first(static_cast<float*>(to) + i, to_float(x - input.zero) * input.multiplier, n);
  });
}

void requantize(const MapParameters& parameters, const void* from, void* to, ptrdiff_t count) {
  const ByteOperand input = parameters.input;
  const ByteRange range = parameters.output;
  // Between int8 and uint8 with the same real values, only the top bit changes.
  if (input.multiplier == 1 && input.zero == range.zero_point - range.low &&
      range.high - range.low == 255) {
    const auto flip = static_cast<uint8_t>(input.flip ^ range.low);
    return map<uint8_t>(from, to, count, [=](U8 x) { return x ^ flip; });
  }
  const Centred centred(input);
  const Quantizer quantizer(range);
  map<uint8_t>(from, to, count, [=](U8 x) TWITE_INLINE_LAMBDA {
    const auto scaled = [&](int q) { return centred(x, q) * input.multiplier; };
    return quantizer.by_block(scaled(0), scaled(1), scaled(2), scaled(3));
  });
}

using Halves = Vector<int16_t, kLanes>;

void quantize_int16(const MapParameters& parameters, const void* from, void* to, ptrdiff_t count) {
  for_each_piece<kLanes>(count, [=](ptrdiff_t i, ptrdiff_t n) TWITE_INLINE_LAMBDA {
    const F32 x = load_first(static_cast<const float*>(from) + i, n) / parameters.alpha;
    const Halves y = __builtin_convertvector(quantized(x, parameters.output), Halves);
    copy_short<sizeof y>(static_cast<int16_t*>(to) + i, &y, n * sizeof(int16_t));
  });
}

void dequantize_int16(const MapParameters& parameters, const void* from, void* to,
                      ptrdiff_t count) {
  const float scale = parameters.input.multiplier;
  for_each_piece<kLanes>(count, [=](ptrdiff_t i, ptrdiff_t n) TWITE_INLINE_LAMBDA {
    Halves x = {};
    copy_short<sizeof x>(&x, static_cast<const int16_t*>(from) + i, n * sizeof(int16_t));
    store_first(static_cast<float*>(to) + i, to_float(__builtin_convertvector(x, I32)) * scale, n);
  });
}

void requantize_int16(const MapParameters& parameters, const void* from, void* to,
                      ptrdiff_t count) {
  const float factor = parameters.input.multiplier;
  map<int16_t>(from, to, count, [=](I16 x) TWITE_INLINE_LAMBDA {
    return quantized(to_float(evens(x)) * factor, to_float(odds(x)) * factor, parameters.output);
  });
}

void look_up(const MapParameters& parameters, const void* from, void* to, ptrdiff_t count) {
  map<uint8_t>(from, to, count,
               [table = parameters.table](U8 x) TWITE_INLINE_LAMBDA { return lookup(table, x); });
}

}  // namespace

template <>
const UnaryKernels& table<UnaryKernels, kIsa>() {
  static constexpr UnaryKernels kTable{
      unary<abs>,        unary<neg>,          unary<sign>,       unary<clamp<F32>>,
      unary<floor>,      unary<ceil>,         unary<round>,      unary<reciprocal>,
      unary<sqrt>,       unary<rsqrt>,        unary<exp>,        unary<log>,
      unary<erf>,        unary<tanh>,         unary<sigmoid>,    unary<softplus>,
      unary<swish>,      unary<gelu>,         unary<gelu_tanh>,  unary<elu>,
      unary<leaky_relu>, unary<hard_sigmoid>, unary<hard_swish>, unary<sine<false>>,
      unary<sine<true>>};
  return kTable;
}

template <>
const ConvertKernels& table<ConvertKernels, kIsa>() {
  static constexpr ConvertKernels kTable{{quantize, dequantize, requantize},
                                         {quantize_int16, dequantize_int16, requantize_int16},
                                         look_up};
  return kTable;
}

}  // namespace twite::cpu
