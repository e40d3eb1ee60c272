// The arithmetic of quantized operators, which every back end must reproduce bit for bit.
//
// Sums are exact. They are then scaled by one f32 multiply and rounded to nearest even. Below,
// a and b are stored values less their zero points, and no two operations are contracted.
//   product:      Q(f32(sum of a * w + bias) * product_multiplier(x, w, channel, y))
//   add, sub:     Q(f32(a) * rescale_multiplier(a, y) +- f32(b) * rescale_multiplier(b, y))
//   mul:          Q(f32(a * b) * product_multiplier(a, b, 0, y))
//   min, max:     Q(min or max of the two terms of add)
//   prelu:        as requantize where a >= 0, as mul elsewhere
//   requantize:   Q(f32(a) * rescale_multiplier(a, y))
//   sum, mean:    Q(f32(sum of a) * rescale_multiplier(a, y, 1 or the count))
//   softmax:      Q(f32(softmax_term(max - a)) * softmax_factor(sum of the terms, y))
//   quantize:     Q(x / scale), in f32
//   dequantize:   f32(a) * scale
// Q is Quantizer. Other functions are computed in f64 without the C library, then rounded.
#pragma once

#include <cstdint>

#include "twite/ops/clamp.h"
#include "twite/type.h"

namespace twite {

// Rounds to nearest even, adds the zero point and clamps. NaN gives `min`.
struct Quantizer {
  int32_t zero_point = 0;
  int32_t min = 0;  // The stored values of the clamp, within the data type's range.
  int32_t max = 0;

  explicit Quantizer(const Element& output, const Clamp& clamp = {});
  int32_t operator()(double scaled) const;
};

float rescale_multiplier(const Element& input, const Element& output, int64_t count = 1);
float product_multiplier(const Element& a, const Element& b, int64_t channel_of_b,
                         const Element& output);

// exp(-beta * scale * distance) in units of 2^-24.
uint32_t softmax_term(const Element& input, float beta, int64_t distance);
float softmax_factor(uint64_t sum_of_terms, const Element& output);

}  // namespace twite
