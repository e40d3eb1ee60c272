#pragma once

#include "backends/cpu/kernels/elementwise.h"
#include "twite/ops/activation.h"

// Mul and ComplexMul on whole vectors. ops/mul_arithmetic.h says what they compute.

namespace twite::cpu {

// The size of a product becomes (size * multiplier + half) >> shift, which rounds ties outwards.
// They are then found in the size itself, since the multiplier is odd, and some are taken back.
struct ExactScaling {
  uint32_t multiplier, shift;
  uint64_t half_low, half_high;  // half_high * 2^32 + half_low, or 0 for rounding towards zero.
  uint64_t tie_mask, tie;        // A tie has size & tie_mask == tie, unless that is 0.
  bool ties_to_even, wraps;
  uint32_t max;    // Of the result's type.
  uint32_t limit;  // Larger 32-bit sizes give the same result.
};

// The same for products of bytes, in 16 bits: ((product + before) * multiplier / 2^16 + after) >>
// shift, or the product itself without a multiplier. Only some scales have such a form.
struct ShortScaling {
  uint16_t before, multiplier, after, shift;
  uint16_t tie_mask, tie;  // Of the ties that go to even.
  uint16_t max;
};

struct MulParameters {
  ExactScaling exact;
  ShortScaling in_short;
  float scale, result_scale;
  ByteOperand a, b;  // For quantized int16, only the multipliers count.
  ByteRange range;
  NamedActivation::Function activation;
  float alpha, beta;
};

struct MulVectors {
  std::byte* to;
  const std::byte *a, *b;
  ptrdiff_t count;           // Of vectors in the result.
  ptrdiff_t a_step, b_step;  // In bytes, from one to the next.
  bool streams;              // Then `to` is aligned, and `finish_streams` must follow.
};

using MulKernel = void (*)(const MulParameters&, const MulVectors&);

struct MulKernels {
  ptrdiff_t vector_bytes;
  void (*finish_streams)();
  // By the operands, and the result if it is not as the wider of them.
  MulKernel u8, u8_to_i16, short_u8, short_u8_to_i16, u8_i16, i16_u8, i16, i16_to_i32, i32;
  MulKernel quantized_bytes;        // A result must fit an int32 before it is clamped.
  MulKernel short_quantized_bytes;  // Multiplies the integers, then once by `scale`.
  MulKernel quantized_i16, f16, f32, complex_f16, complex_f32;
};

}  // namespace twite::cpu
