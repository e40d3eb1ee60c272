// How often an activation takes each value.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "quantize/calibrate.h"

namespace twite::quant {

// Bins follow the bits of a float, 64 to each power of two. So no range need be known beforehand,
// the order of the samples does not matter, and an outlier costs the other values no detail.
class Histogram {
 public:
  void add(std::span<const float> values);

  bool is_unbounded() const;  // See Activation::unbounded.

  // These leave out what makes it unbounded.
  Range min_max() const;
  Range percentile(double kept) const;
  Range least_error(int bits) const;  // Of the squared errors from rounding and from clipping.

 private:
  // The magnitudes of one sign.
  struct Side {
    Side();

    int end_of_ordinary(bool may_hold_mask) const;
    float top_of(int bin) const;

    std::vector<uint64_t> counts;
    float largest = 0;  // Outside the last bin, which holds whatever is huge or not finite.
  };

  std::array<int, 2> ends() const;

  std::array<Side, 2> sides_;  // By the sign bit.
};

}  // namespace twite::quant
