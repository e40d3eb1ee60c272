#include "backends/cpu/kernels/mul.h"

#include "backends/cpu/simd/dequantize.h"
#include "backends/cpu/simd/fold.h"
#include "backends/cpu/simd/math.h"
#include "backends/cpu/simd/quantize.h"
#include "backends/cpu/simd/wide.h"
#include "backends/cpu/simd/widening.h"

namespace twite::cpu {
namespace {

// f(a, b) gives a vector of the result from where its operands lie.
template <class F>
TWITE_INLINE void for_each_vector(const MulVectors& vectors, F f) {
  constexpr ptrdiff_t kAhead = 1024;
  auto [to, a, b, count, a_step, b_step, streams] = vectors;
  for (; count > 0; --count, to += kBytes, a += a_step, b += b_step) {
    // Long arithmetic would leave too few loads in flight.
    __builtin_prefetch(a + kAhead);
    __builtin_prefetch(b + kAhead);
    const auto result = f(a, b);
    streams ? stream(to, result) : store(to, result);
  }
}

// Each lane's low half is of `even`, and its high half of `odd`.
template <class V>
TWITE_INLINE V interleaved(V even, V odd) {
  constexpr int kHalf = 4 * sizeof(even[0]);
  return (even & ((1ULL << kHalf) - 1)) | odd << kHalf;
}

// Takes back the ties that went the wrong way, saturates, and restores the sign.
TWITE_INLINE U32 finished(const ExactScaling& s, U32 size, U32 is_negative, U32 is_tie) {
  if (s.tie) size -= is_tie & 1 & (s.ties_to_even ? size : is_negative);
  if (!s.wraps) size = min(size, s.max - is_negative);
  return (size ^ is_negative) - is_negative;
}

// For a product of at most 2^30. With kShifts, the scale is 2^-n.
template <bool kShifts>
TWITE_INLINE U32 scaled(const ExactScaling& s, I32 product) {
  const U32 size = kShifts ? magnitude(product) : min(magnitude(product), splat(s.limit));
  const auto wide = [&](U64 x) TWITE_INLINE_LAMBDA {
    return (multiply_lows(x, splat<uint64_t>(s.multiplier)) + (s.half_high << 32 | s.half_low)) >>
           s.shift;
  };
  const U32 rounded = kShifts ? (size + static_cast<uint32_t>(s.half_low)) >> s.shift
                              : U32(interleaved(wide(U64(size)), wide(U64(size) >> 32)));
  const I32 is_tie = (size & static_cast<uint32_t>(s.tie_mask)) == static_cast<uint32_t>(s.tie);
  return finished(s, rounded, U32(product >> 31), U32(is_tie));
}

TWITE_INLINE U16 exact_product(const MulParameters& p, I16 a, I16 b) {
  const ExactScaling& s = p.exact;
  if (s.wraps && s.shift == 0) return U16(a) * U16(b) * static_cast<uint16_t>(s.multiplier);
  const I32 even = even_products(a, b), odd = odd_products(a, b);
  return U16(s.multiplier == 1 && s.shift < 32
                 ? interleaved(scaled<true>(s, even), scaled<true>(s, odd))
                 : interleaved(scaled<false>(s, even), scaled<false>(s, odd)));
}

TWITE_INLINE U16 short_product(const MulParameters& p, I16 a, I16 b) {
  const ShortScaling& s = p.in_short;
  const U16 product = U16(a) * U16(b);
  U16 y = product;
  if (s.multiplier) y = (multiply_high(y + s.before, splat(s.multiplier)) + s.after) >> s.shift;
  if (s.tie) y &= ~(U16((product & s.tie_mask) == s.tie) & 1);
  return min(y, splat(s.max));
}

using Product16 = U16(const MulParameters&, I16, I16);

template <Product16 kProduct>
void to_bytes(const MulParameters& parameters, const MulVectors& vectors) {
  for_each_vector(vectors, [p = parameters](const void* a, const void* b) TWITE_INLINE_LAMBDA {
    const auto x = load<U16>(a), y = load<U16>(b);
    return (kProduct(p, I16(x & 255), I16(y & 255)) & 255) | kProduct(p, I16(x >> 8), I16(y >> 8))
                                                                 << 8;
  });
}

TWITE_INLINE I16 as_i16(const uint8_t* from) { return load_as_i16(from); }
TWITE_INLINE I16 as_i16(const int16_t* from) { return load<I16>(from); }

template <class A, class B, Product16 kProduct = exact_product>
void to_i16(const MulParameters& parameters, const MulVectors& vectors) {
  for_each_vector(vectors, [p = parameters](const void* a, const void* b) TWITE_INLINE_LAMBDA {
    return kProduct(p, as_i16(static_cast<const A*>(a)), as_i16(static_cast<const B*>(b)));
  });
}

// The low 32 bits of a scaled size of up to 2^62, or all ones if it has more and must saturate.
TWITE_INLINE U64 scaled(const ExactScaling& s, U64 size) {
  U64 whole, excess;
  if (s.multiplier == 1 && s.shift < 64) {
    whole = (size + (s.half_high << 32 | s.half_low)) >> s.shift;
    excess = whole >> 32;
  } else {
    const U64 multiplier = splat<uint64_t>(s.multiplier);
    const U64 low = multiply_lows(size, multiplier) + s.half_low;
    const U64 high = multiply_lows(size >> 32, multiplier) + s.half_high + (low >> 32);
    whole = s.shift < 32 ? interleaved(low, high) >> s.shift : high >> (s.shift - 32);
    excess = high >> min(s.shift, 63U);
  }
  return s.wraps ? whole : whole | U64(excess != 0);
}

template <class T>
void to_i32(const MulParameters& parameters, const MulVectors& vectors) {
  for_each_vector(
      vectors, [s = parameters.exact](const void* a, const void* b) TWITE_INLINE_LAMBDA {
        const I32 x = widened(load<Vector<T, kLanes>>(a));
        const I32 y = widened(load<Vector<T, kLanes>>(b));
        if (s.wraps && s.shift == 0) return U32(x) * U32(y) * s.multiplier;
        const U64 u = U64(magnitude(x)), v = U64(magnitude(y));
        const U64 even = multiply_lows(u, v), odd = multiply_lows(u >> 32, v >> 32);
        const U64 is_tie =
            interleaved(U64((even & s.tie_mask) == s.tie), U64((odd & s.tie_mask) == s.tie));
        return finished(s, U32(interleaved(scaled(s, even), scaled(s, odd))), U32((x ^ y) >> 31),
                        U32(is_tie));
      });
}

// The real product in steps of the result.
TWITE_INLINE F32 steps(const MulParameters& p, F32 a, F32 b) {
  return (a * p.a.multiplier) * (b * p.b.multiplier) * p.scale / p.result_scale;
}

// Setting the last bit moves a tie outwards, and no other number on to one or past one.
TWITE_INLINE F32 untied(F32 v) { return F32(I32(v) | 1); }

void quantized_bytes(const MulParameters& parameters, const MulVectors& vectors) {
  const Centred first(parameters.a), second(parameters.b);
  const SumQuantizer quantize(parameters.range);
  for_each_vector(vectors, [=, p = parameters](const void* a, const void* b) TWITE_INLINE_LAMBDA {
    const auto quarter = [&](int q) TWITE_INLINE_LAMBDA {
      return untied(steps(p, first(load<U8>(a), q), second(load<U8>(b), q)));
    };
    return quantize.by_block(quarter(0), quarter(1), quarter(2), quarter(3));
  });
}

void short_quantized_bytes(const MulParameters& parameters, const MulVectors& vectors) {
  const SumQuantizer quantize(parameters.range);
  for_each_vector(vectors, [=, p = parameters](const void* a, const void* b) TWITE_INLINE_LAMBDA {
    const auto centred = [](const void* from, const ByteOperand& of, int half) TWITE_INLINE_LAMBDA {
      const U8 x = load<U8>(from) ^ of.flip;
      return I16(half ? zip_high(x, U8{}) : zip_low(x, U8{})) - static_cast<int16_t>(of.zero);
    };
    const auto quarter = [&](int q) TWITE_INLINE_LAMBDA {
      const I16 x = centred(a, p.a, q / 2), y = centred(b, p.b, q / 2);
      const I16 low = I16(U16(x) * U16(y)), high = multiply_high(x, y);
      return to_float(I32(q % 2 ? zip_high(low, high) : zip_low(low, high))) * p.scale;
    };
    return quantize.by_block(quarter(0), quarter(1), quarter(2), quarter(3));
  });
}

void quantized_i16(const MulParameters& parameters, const MulVectors& vectors) {
  for_each_vector(vectors, [p = parameters](const void* a, const void* b) TWITE_INLINE_LAMBDA {
    const auto of_high = [&](U32 x, U32 y) TWITE_INLINE_LAMBDA {
      const F32 v = steps(p, to_float(I32(x) >> 16), to_float(I32(y) >> 16));
      return U32(
          round_to_int(untied(min_number(max_number(v, splat(-32768.0f)), splat(32767.0f)))));
    };
    const auto x = load<U32>(a), y = load<U32>(b);
    return interleaved(of_high(x << 16, y << 16), of_high(x, y));
  });
}

[[gnu::noinline]] F32 activated(const MulParameters& p, F32 x) {
  const F32 a = splat(p.alpha), b = splat(p.beta);
  switch (p.activation) {
    using enum NamedActivation::Function;
      // clang-format off
    case kIdentity: return x;
    case kLinear: return x * a + b;
    case kRelu: return max(F32{}, x);
    case kBoundedRelu: case kLuBoundedRelu: return clamp(x, b, a);
    case kLeakyRelu: return prelu(x, a);
    case kAbs: return abs(x);
    case kSquare: return x * x;
    case kLogistic: return sigmoid(x);
    case kTanh: return a * tanh(b * x);
    case kSoftRelu: return softplus(x);
    case kElu: return x < 0.0f ? a * expm1(x) : x;
    case kHardSwish: return hard_swish(x);
    case kSwish: return x * sigmoid(a * x);
    case kGelu: return gelu(x);
    case kSqrt: return sqrt(x);
      // clang-format on
  }
  return x;
}

TWITE_INLINE F32 real_product(float scale, F32 a, F32 b) { return a * b * scale; }

// Rounds to odd, so that the rounding to f16 that follows is as if it were the only one.
TWITE_INLINE F32 half_product(float scale, F32 a, F32 b) {
  if (scale == 1) return a * b;
  const F32 error = product_error(a * b, splat(scale));
  const U32 bits = U32(a * b * scale);
  return F32(abs(error) > 0.0f ? (bits - ((bits ^ U32(error)) >> 31)) | 1 : bits);
}

template <int... kLane>
TWITE_INLINE F32 product_of_pairs(F32 a, F32 b, std::integer_sequence<int, kLane...> /*lanes*/) {
  const F32 turned = __builtin_shufflevector(a, a, (kLane ^ 1)...) * F32{(kLane % 2 * 2 - 1.0f)...};
  return a * __builtin_shufflevector(b, b, (kLane & ~1)...) +
         turned * __builtin_shufflevector(b, b, (kLane | 1)...);
}
TWITE_INLINE F32 complex_product(float /*scale*/, F32 a, F32 b) {
  return product_of_pairs(a, b, std::make_integer_sequence<int, kLanes>());
}

template <F32 kProduct(float, F32, F32)>
void floats(const MulParameters& p, const MulVectors& vectors) {
  const bool activates = p.activation != NamedActivation::Function::kIdentity;
  for_each_vector(vectors, [&, scale = p.scale](const void* a, const void* b) TWITE_INLINE_LAMBDA {
    const F32 y = kProduct(scale, load<F32>(a), load<F32>(b));
    return activates ? activated(p, y) : y;
  });
}

template <int... kLane>
TWITE_INLINE U16 joined(Halves low, Halves high, std::integer_sequence<int, kLane...> /*lanes*/) {
  return __builtin_shufflevector(low, high, kLane...);
}

template <F32 kProduct(float, F32, F32)>
void halves(const MulParameters& p, const MulVectors& vectors) {
  const bool activates = p.activation != NamedActivation::Function::kIdentity;
  const float scale = p.scale;
  for_each_vector(vectors, [&](const std::byte* a, const std::byte* b) TWITE_INLINE_LAMBDA {
    const auto part = [&](int at) TWITE_INLINE_LAMBDA {
      const Halves y = to_halves(
          kProduct(scale, from_halves(load<Halves>(a + at)), from_halves(load<Halves>(b + at))));
      return activates ? to_halves(activated(p, from_halves(y))) : y;
    };
    return joined(part(0), part(kBytes / 2), std::make_integer_sequence<int, 2 * kLanes>());
  });
}

}  // namespace

template <>
const MulKernels& table<MulKernels, kIsa>() {
  static constexpr MulKernels kTable{.vector_bytes = kBytes,
                                     .finish_streams = finish_streams,
                                     .u8 = to_bytes<exact_product>,
                                     .u8_to_i16 = to_i16<uint8_t, uint8_t>,
                                     .short_u8 = to_bytes<short_product>,
                                     .short_u8_to_i16 = to_i16<uint8_t, uint8_t, short_product>,
                                     .u8_i16 = to_i16<uint8_t, int16_t>,
                                     .i16_u8 = to_i16<int16_t, uint8_t>,
                                     .i16 = to_i16<int16_t, int16_t>,
                                     .i16_to_i32 = to_i32<int16_t>,
                                     .i32 = to_i32<int32_t>,
                                     .quantized_bytes = quantized_bytes,
                                     .short_quantized_bytes = short_quantized_bytes,
                                     .quantized_i16 = quantized_i16,
                                     .f16 = halves<half_product>,
                                     .f32 = floats<real_product>,
                                     .complex_f16 = halves<complex_product>,
                                     .complex_f32 = floats<complex_product>};
  return kTable;
}

}  // namespace twite::cpu
