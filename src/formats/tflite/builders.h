// Small pieces of graph that several families of lowerings share.
#pragma once

#include "formats/tflite/lowering.h"
#include "ops/builders.h"

namespace twite::tflite {

// The numbers as they are stored, for an operator that ignores their quantization.
inline Value stored_numbers(Value x) { return bitcast(x, x.dtype()); }

// Integers moved into [0, last].
Value within(Value x, int64_t last);

// Replaces `axis` with two: the places of an unpadded window, and its taps.
Value windows(Value x, int axis, int64_t size, int64_t stride, int64_t dilation = 1);

}  // namespace twite::tflite
