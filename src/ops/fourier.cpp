#include "twite/ops/fourier.h"

#include <algorithm>
#include <numbers>

#include "base/numbers.h"
#include "base/portable_math.h"
#include "base/scratch.h"

namespace twite::ops {
namespace {

int64_t smallest_factor(int64_t n) {
  for (int64_t factor = 2; factor * factor <= n; ++factor) {
    if (n % factor == 0) return factor;
  }
  return n;
}

// Stockham's algorithm, one pass per prime factor, between two buffers of n complex numbers.
// `roots` holds the n-th roots of unity. Returns the buffer with the result.
double* transform(int64_t n, const double* roots, double* from, double* to) {
  for (int64_t done = 1; done < n; std::swap(from, to)) {
    const int64_t radix = smallest_factor(n / done);
    const int64_t rest = n / done / radix;
    // `from` holds transforms of length `done`, with frequency k of sequence s at k * n / done + s.
    for (int64_t k = 0; k < done * radix; ++k) {
      double* target = to + 2 * k * rest;
      const double* source = from + 2 * (k % done) * radix * rest;
      std::copy_n(source, 2 * rest, target);
      for (int64_t j = 1; j < radix; ++j) {
        const double* root = roots + 2 * (j * k * rest % n);
        source += 2 * rest;
        for (int64_t s = 0; s < 2 * rest; s += 2) {
          target[s] += source[s] * root[0] - source[s + 1] * root[1];
          target[s + 1] += source[s] * root[1] + source[s + 1] * root[0];
        }
      }
    }
    done *= radix;
  }
  return from;
}

}  // namespace

void Fourier::describe(Attributes& attributes) const { attributes("inverse", inverse, false); }

Type Fourier::infer(Types in) const {
  require(is_float(in[0].dtype()) && in[0].rank() >= 2 && in[0].shape.back() == 2,
          "{} is no signal of real and imaginary parts", in[0]);
  return in[0];
}

void Fourier::reference(Inputs in, Outputs out) const {
  const int64_t n = in[0].shape()[in[0].type.rank() - 2];
  const Scratch<double> roots(2 * n);
  const Scratch<double> first(2 * n);
  const Scratch<double> second(2 * n);
  const double turn = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(n);
  for (int64_t k = 0; k < n; ++k) {
    roots[2 * k] = portable::cos(turn * static_cast<double>(k));
    roots[2 * k + 1] = portable::sin(turn * static_cast<double>(k));
  }
  for (int64_t offset = 0; offset < in[0].type.elements(); offset += 2 * n) {
    load(in[0], {offset}, first);
    const std::span result(transform(n, roots.data(), first.data(), second.data()), first.size());
    if (inverse) {
      for (double& part : result) part /= static_cast<double>(n);
    }
    store(result, out[0], {offset});
  }
}

}  // namespace twite::ops
