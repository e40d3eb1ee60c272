#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/simd/dequantize.h"
#include "backends/cpu/simd/fold.h"
#include "backends/cpu/simd/int16.h"
#include "backends/cpu/simd/math.h"
#include "backends/cpu/simd/quantize.h"
#include "base/portable_math.h"

namespace twite::cpu {
namespace {

// A row of an operand. One that repeats a single element reads a vector of it again and again, so
// one loop serves every way of broadcasting.
template <class T>
class Row {
 public:
  TWITE_INLINE Row(const std::byte* from, ptrdiff_t stride, Vector<T>& repeated)
      : from_(reinterpret_cast<const T*>(from)), mask_(stride ? -1 : 0) {
    if (stride) return;
    repeated = splat(*from_);
    from_ = reinterpret_cast<const T*>(&repeated);
  }
  TWITE_INLINE Vector<T> at(ptrdiff_t i, ptrdiff_t count) const {
    return load_first(from_ + (i & mask_), count);
  }

 private:
  const T* from_;
  ptrdiff_t mask_;
};

template <class T, class F>
TWITE_INLINE void combine(const Box& shared, F f) {
  constexpr ptrdiff_t kStep = kBytes / sizeof(T);
  const auto [to, a, b, planes, rows, columns] = shared;
  Vector<T> repeated[2];
  for (ptrdiff_t p = 0; p < planes.count; ++p) {
    for (ptrdiff_t r = 0; r < rows.count; ++r) {
      const Row<T> x(a + p * planes.a + r * rows.a, columns.a, repeated[0]);
      const Row<T> y(b + p * planes.b + r * rows.b, columns.b, repeated[1]);
      T* const result = reinterpret_cast<T*>(to + p * planes.to + r * rows.to);
      ptrdiff_t i = 0;
      for (; i + kStep <= columns.count; i += kStep)
        store(result + i, f(x.at(i, kStep), y.at(i, kStep)));
      if (const ptrdiff_t n = columns.count - i)
        store_first(result + i, f(x.at(i, n), y.at(i, n)), n);
    }
  }
}

TWITE_INLINE F32 add(F32 a, F32 b) { return a + b; }
TWITE_INLINE F32 sub(F32 a, F32 b) { return a - b; }
TWITE_INLINE F32 mul(F32 a, F32 b) { return a * b; }
TWITE_INLINE F32 div(F32 a, F32 b) { return a / b; }

// The error grows with the result's logarithm, so extreme results and odd operands go one by one.
F32 pow(F32 a, F32 b) {
  const F32 exponent = b * log(a);
  const I32 is_usual = (abs(exponent) < 16.0f) | ((a == 0.0f) & (b > 0.0f));
  F32 y = exp(exponent);
  if (sum_lanes(is_usual)[0] == -kLanes) return y;
  for (int i = 0; i < kLanes; ++i) {
    if (!is_usual[i]) y[i] = static_cast<float>(portable::pow(a[i], b[i]));
  }
  return y;
}

template <F32 kFunction(F32, F32)>
void on_floats(const BinaryParameters& parameters, const Box& box) {
  const F32 low = splat(parameters.float_range.low), high = splat(parameters.float_range.high);
  combine<float>(
      box, [=](F32 a, F32 b) TWITE_INLINE_LAMBDA { return clamp(kFunction(a, b), low, high); });
}

// `scaled` takes the two stored values less their zero points.
template <class Scaled>
TWITE_INLINE void on_bytes(const BinaryParameters& parameters, const Box& box, Scaled scaled) {
  const Centred a(parameters.a), b(parameters.b);
  const Quantizer quantize(parameters.byte_range);
  combine<uint8_t>(box, [=](U8 x, U8 y) TWITE_INLINE_LAMBDA {
    const auto quarter = [&](int q) TWITE_INLINE_LAMBDA { return scaled(a(x, q), b(y, q)); };
    return quantize.by_block(quarter(0), quarter(1), quarter(2), quarter(3));
  });
}

template <class T, class Scaled>
TWITE_INLINE void on_integers(const BinaryParameters& parameters, const Box& box, Scaled scaled) {
  if constexpr (sizeof(T) == 1) {
    on_bytes(parameters, box, scaled);
  } else {
    combine<int16_t>(box, [=, range = parameters.byte_range](I16 x, I16 y) TWITE_INLINE_LAMBDA {
      return quantized(scaled(to_float(evens(x)), to_float(evens(y))),
                       scaled(to_float(odds(x)), to_float(odds(y))), range);
    });
  }
}

template <class T, F32 kFunction(F32, F32)>
void on_rescaled(const BinaryParameters& parameters, const Box& box) {
  const float to_a = parameters.a.multiplier, to_b = parameters.b.multiplier;
  on_integers<T>(parameters, box, [=](F32 a, F32 b) { return kFunction(a * to_a, b * to_b); });
}

// Both factors are exact in floats, so their product is rounded once, as the reference's is.
template <class T>
void mul_integers(const BinaryParameters& parameters, const Box& box) {
  const float product = parameters.product_multiplier;
  on_integers<T>(parameters, box, [=](F32 a, F32 b) { return a * b * product; });
}

template <class T>
void prelu_integers(const BinaryParameters& parameters, const Box& box) {
  const float to_a = parameters.a.multiplier, product = parameters.product_multiplier;
  on_integers<T>(parameters, box,
                 [=](F32 a, F32 b) { return a < 0.0f ? a * b * product : a * to_a; });
}

template <class T>
constexpr BinaryKernels::Functions kOnIntegers{
    on_rescaled<T, add>, on_rescaled<T, sub>, mul_integers<T>,  nullptr,
    on_rescaled<T, min>, on_rescaled<T, max>, prelu_integers<T>};

}  // namespace

template <>
const BinaryKernels& table<BinaryKernels, kIsa>() {
  static constexpr BinaryKernels kTable{
      {on_floats<add>, on_floats<sub>, on_floats<mul>, on_floats<div>, on_floats<min_or_nan>,
       on_floats<max_or_nan>, on_floats<prelu>, on_floats<pow>},
      kOnIntegers<uint8_t>,
      kOnIntegers<int16_t>};
  return kTable;
}

}  // namespace twite::cpu
