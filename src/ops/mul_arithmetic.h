// The arithmetic of Mul, which every back end must reproduce bit for bit. No two operations are
// contracted, and none needs more than 64-bit integers and f32.
//   plain integers:  IntegerScaling of the exact product of the stored values
//   quantized:       QuantizedProduct
//   f32:             (a * b) * scale, each rounded to f32
//   f16:             a * b * scale, rounded once; a * b is exact in f32
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "twite/ops/mul.h"

namespace twite {

// Scales a product of at most 2^62 by multiplier / 2^shift, rounds, then saturates or wraps.
struct IntegerScaling {
  IntegerScaling(const ops::Mul& op, DType result);

  // Wrapping leaves the low 32 bits, of which a narrower result keeps what it has room for.
  int32_t operator()(int64_t product) const {
    constexpr uint64_t kHalf = 1ULL << 63, kLow = 0xFFFFFFFF;
    const auto size = static_cast<uint64_t>(product < 0 ? -product : product);
    // size * multiplier = high * 2^32 + low
    const uint64_t part = (size & kLow) * multiplier, low = part & kLow;
    const uint64_t high = (size >> 32) * multiplier + (part >> 32);
    uint64_t whole = 0, fraction = 0;  // The fraction's last bit stands for all that follow it.
    if (shift <= 32) {
      whole = !wraps && high >> shift != 0 ? kLow : high << (32 - shift) | low >> shift;
      fraction = low << (32 - shift) << 32;
    } else {
      whole = high >> (shift - 32);
      fraction = high << (96 - shift) | static_cast<uint64_t>(low != 0);
    }
    const bool tie_grows = rounding == Rounding::kNearestUp ? product > 0 : whole % 2 != 0;
    if (rounding != Rounding::kZero && fraction >= (tie_grows ? kHalf : kHalf + 1)) ++whole;
    const auto result = static_cast<int64_t>(product < 0 ? 0 - whole : whole);
    return static_cast<int32_t>(wraps ? result : std::clamp<int64_t>(result, min, max));
  }

  // With a shift, the multiplier is odd and below 2^24. Without one it is the scale: modulo 2^32
  // for wrapping, and at most 2^31 for saturation, which changes no result.
  uint32_t multiplier = 0;
  int32_t shift = 0;  // From 0 to 87; a smaller scale is 0.
  Rounding rounding;
  bool wraps;
  int32_t min;  // Of the result's type.
  int32_t max;
};

// All in f32. Ties go away from zero, before the zero point is added. NaN gives `min`.
struct QuantizedProduct {
  QuantizedProduct(const ops::Mul& op, const Element& a, const Element& b, const Element& result);

  int32_t operator()(int32_t a, int32_t b) const {
    const float x = static_cast<float>(a - a_zero_point) * a_scale;
    const float y = static_cast<float>(b - b_zero_point) * b_scale;
    const float steps = std::round(x * y * scale / result_scale);
    if (!(steps > static_cast<float>(min - zero_point))) return min;
    return static_cast<int32_t>(std::min(steps, static_cast<float>(max - zero_point))) + zero_point;
  }

  float a_scale, b_scale, scale, result_scale;
  int32_t a_zero_point, b_zero_point, zero_point;
  int32_t min, max;  // Of the result's type.
};

}  // namespace twite
