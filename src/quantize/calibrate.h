// Finds the range of each activation from the values that it takes.
#pragma once

#include <vector>

#include "twite/quantize.h"

namespace twite::quant {

// Always includes zero, which padding needs exactly.
struct Range {
  float min = 0;
  float max = 0;

  Range joined(const Range& other) const {
    return {std::min(min, other.min), std::max(max, other.max)};
  }
  float width() const { return max - min; }
};

struct Activation {
  Range range;             // The one to quantize.
  Range seen;              // Of all its ordinary values.
  bool unbounded = false;  // It also held NaN, an infinity, or a mask's stand-in for one.
};

// By Value::id, for the f32 values that are not constants.
using Calibration = std::vector<Activation>;

// Reads each sample once. Schemes that need no calibration read none, and give an empty result.
Calibration calibrate(const Model& floats, const Samples& samples, const QuantizeOptions& options);

}  // namespace twite::quant
