// The order in which reductions and searches rank elements.
#pragma once

#include <cmath>
#include <cstdint>

#include "twite/dtype.h"

namespace twite {

// Whether `a` is above `b`. NaN is above every number.
inline bool is_above(double a, double b, DType /*dtype*/) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}

inline bool is_above(int64_t a, int64_t b, DType dtype) {
  return is_unsigned(dtype) ? static_cast<uint64_t>(a) > static_cast<uint64_t>(b) : a > b;
}

}  // namespace twite
