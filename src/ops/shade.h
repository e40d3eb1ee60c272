#pragma once

namespace twite {

// How one channel of a picture's result comes from the sums of its resampled channels. In f32,
// in this order and with nothing contracted:
//   level = clamp(bias + weights[0] * f32(sum 0) + weights[1] * f32(sum 1) + ..., 0, 255)
//   result = (level - mean) * factor
struct Shade {
  float weights[4];
  float bias, mean, factor;
};

// Taps are integers, so their order is free. Down a column, a sum starts from kColumnHalf and then
// loses kColumnShift bits, which fits it into an int16. Along a row, those are summed exactly.
constexpr int kTapBits = 14, kColumnShift = 7, kColumnHalf = 1 << (kColumnShift - 1);

}  // namespace twite
