#include "ops/quantized.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/portable_math.h"
#include "twite/error.h"

namespace twite {
namespace {

// Always finite, so that a sum of zero scales to zero even when a scale is zero.
float ratio(double numerator, double denominator) {
  if (numerator == 0) return 0;
  constexpr double kLargest = 0x1p64;
  return static_cast<float>(std::min(numerator / denominator, kLargest));
}

}  // namespace

Quantizer::Quantizer(const Element& output, const Clamp& clamp)
    : zero_point(output.zero_point()),
      min(static_cast<int32_t>(std::max<int64_t>(lowest(output.dtype()), INT32_MIN))),
      max(static_cast<int32_t>(std::min<int64_t>(highest(output.dtype()), INT32_MAX))) {
  const float scale = std::max(output.scale(), std::numeric_limits<float>::min());
  const int32_t low = (*this)(clamp.min / scale);
  max = (*this)(clamp.max / scale);
  min = std::min(low, max);
}

int32_t Quantizer::operator()(double scaled) const {
  const double stored = std::nearbyint(scaled) + zero_point;
  return stored >= min ? static_cast<int32_t>(std::min<double>(stored, max)) : min;
}

float rescale_multiplier(const Element& input, const Element& output, int64_t count) {
  return ratio(input.scale(), double{output.scale()} * static_cast<double>(count));
}

float product_multiplier(const Element& a, const Element& b, int64_t channel_of_b,
                         const Element& output) {
  return ratio(double{a.scale()} * b.scale(channel_of_b), output.scale());
}

uint32_t softmax_term(const Element& input, float beta, int64_t distance) {
  const double exponent = -double{beta} * input.scale() * static_cast<double>(distance);
  return static_cast<uint32_t>(std::nearbyint(portable::exp(exponent) * 0x1p24));
}

float softmax_factor(uint64_t sum_of_terms, const Element& output) {
  // An integer division, since a device need not round an f32 one correctly.
  const uint64_t reciprocal = (uint64_t{1} << 62U) / sum_of_terms;
  return static_cast<float>(reciprocal) * ratio(0x1p-62, output.scale());
}

std::string to_string(const Clamp& clamp) { return formatted("[{},{}]", clamp.min, clamp.max); }

}  // namespace twite
