#include "backends/cpu/kernels/fourier.h"

#include "backends/cpu/simd/vector.h"

namespace twite::cpu {
namespace {

struct Complex {
  F32 real, imaginary;

  TWITE_INLINE Complex operator+(Complex z) const {
    return {real + z.real, imaginary + z.imaginary};
  }
  TWITE_INLINE Complex operator-(Complex z) const {
    return {real - z.real, imaginary - z.imaginary};
  }
  TWITE_INLINE Complex operator*(const float* root) const {
    return {fma(real, splat(root[0]), imaginary * -root[1]),
            fma(imaginary, splat(root[0]), real * root[1])};
  }
};

// Stockham's algorithm, one pass per prime factor, indexed as in the reference kernel.
float* transform(ptrdiff_t n, const float* roots, float scale, float* signals, float* spare) {
  auto *from = reinterpret_cast<Complex*>(signals), *to = reinterpret_cast<Complex*>(spare);
  for (ptrdiff_t done = 1, radix = 2; done < n; done *= radix) {
    while (n / done % radix != 0) ++radix;
    const ptrdiff_t rest = n / done / radix;
    for (ptrdiff_t k = 0; radix == 2 && k < done; ++k) {
      const float root[] = {roots[2 * k * rest], roots[2 * k * rest + 1]};
      for (ptrdiff_t s = 0; s < rest; ++s) {
        const Complex even = from[2 * k * rest + s], odd = from[(2 * k + 1) * rest + s] * root;
        to[k * rest + s] = even + odd;
        to[(k + done) * rest + s] = even - odd;
      }
    }
    for (ptrdiff_t k = 0; radix > 2 && k < done * radix; ++k) {
      const Complex* const source = from + k % done * radix * rest;
      for (ptrdiff_t s = 0; s < rest; ++s) {
        Complex sum = source[s];
        for (ptrdiff_t j = 1, turn = 0; j < radix; ++j) {
          turn += k * rest - (turn + k * rest < n ? 0 : n);
          sum = sum + source[j * rest + s] * (roots + 2 * turn);
        }
        to[k * rest + s] = sum;
      }
    }
    Complex* const result = to;
    to = from;
    from = result;
  }
  for (ptrdiff_t i = 0; scale != 1 && i < n; ++i) {
    from[i] = {from[i].real * scale, from[i].imaginary * scale};
  }
  return reinterpret_cast<float*>(from);
}

}  // namespace

template <>
const FourierKernels& table<FourierKernels, kIsa>() {
  static constexpr FourierKernels kTable{kLanes, transform};
  return kTable;
}

}  // namespace twite::cpu
