// Arithmetic that is built from several operators.
#pragma once

#include "twite/graph.h"

namespace twite {

// Plain integers stop at the limits of their type, where otherwise they would wrap.
Value saturating_add(Value a, Value b);
Value saturating_sub(Value a, Value b);
Value saturating_cast(Value x, DType dtype);

Value squared_difference(Value a, Value b);

// The discrete Fourier transform along axes of floats [..., 2], whose last axis is not counted.
Value fourier(Value pairs, const Dims& axes, bool inverse = false);

}  // namespace twite
