// Quantizes constants.
#pragma once

#include <cmath>
#include <map>
#include <span>
#include <vector>

#include "quantize/calibrate.h"

namespace twite::quant {

// Remembers its results, since a model is rewritten many times. A channel is an index along
// `axis`, which is the first or the last.
class WeightStore {
 public:
  // int8 with a scale for each channel. That has the least squared error, unless it would then be
  // below its entry in `floors`, or the channel's magnitudes would add up to more than `max_total`.
  // With 8 bits the numbers are within [-127, 127], and with 4 within [-8, 7].
  Constant::Ptr symmetric(Value weights, int axis, int bits, std::span<const float> floors = {},
                          double max_total = INFINITY);

  // uint8 with one scale, of at least `floor`, and a zero point.
  Constant::Ptr asymmetric(Value weights, float floor);

  // f16, or null if that would overflow.
  Constant::Ptr halved(Value weights);

  // An embedding table as int8 times a factor for each row: (int8 with one scale, f32 factors).
  std::pair<Constant::Ptr, Constant::Ptr> table(Value rows);

 private:
  struct Entry {
    std::vector<float> best_scales;
    Range range;
    Constant::Ptr latest;
    Constant::Ptr factors;
  };

  std::map<std::pair<int, int>, Entry> entries_;  // By Value::id and the way of storing.
};

Range range_of(std::span<const float> values);  // Of the finite ones.

}  // namespace twite::quant
