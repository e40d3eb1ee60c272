#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/table.h"

// What follows a sum of products. A kernel ends in registers with a FloatRange or a ByteRange, and
// perhaps a FloatTail. All else is a list of stages, run in place over each block of output while
// it is still in the cache, so kernels are compiled once however many epilogues there are.

namespace twite::cpu {

struct FloatRange {
  float low, high;
};

// q = clamp(round_even(x) + zero_point, low, high), all in the output's own type, int8 or uint8.
struct ByteRange {
  int32_t zero_point, low, high;
};

// Its scaled value is ((byte XOR flip) - zero) * multiplier, where the first term is unsigned.
struct ByteOperand {
  uint8_t flip;
  int32_t zero;
  float multiplier;
};

// What a float matrix tile does besides, in this order around its clamp. Operands are at the task's
// first pixel and channel.
struct FloatTail {
  const float* addend = nullptr;  // Has `addend_channels` from there on, and zeros after them.
  ptrdiff_t addend_stride = 0, addend_channels = 0;
  const float* slopes = nullptr;  // Of a PReLU.
  bool hard_swish = false;
};

// One element-wise function of the output x and, for some, an operand y.
struct Stage {
  enum class Kind : uint8_t {
    // On floats.
    kClamp,        // to [a, b]
    kAdd,          // clamp(x + y, a, b); y may have fewer channels, and is then padded with zeros
    kMul,          // clamp(x * y, a, b)
    kPRelu,        // y is the slope
    kHardSigmoid,  // clamp(a x + b, 0, 1)
    kHardSwish,
    kSigmoid,
    kSwish,
    kTanh,
    kGelu,
    kGeluTanh,
    // On bytes.
    kAddBytes,  // the sum of the two scaled values, quantized to `range`
    kLookup,    // y is a table of 256 bytes
  };

  Kind kind;
  float a = 0, b = 0;
  ByteOperand x_bytes{}, y_bytes{};
  ByteRange range{};
  const void* y = nullptr;  // At pixel 0 and channel 0 of the whole output.
  ptrdiff_t y_stride = 0;   // Elements between pixels; 0 for one value per channel.
};

// Some channels of consecutive pixels of an output.
struct OutputBlock {
  void* output;      // At pixel 0 and channel 0 of the whole output.
  ptrdiff_t stride;  // Elements between pixels.
  ptrdiff_t first_pixel, pixels;
  ptrdiff_t first_channel, channels;
};

struct EpilogueKernels {
  void (*apply)(const Stage&, const OutputBlock&);
};

}  // namespace twite::cpu
