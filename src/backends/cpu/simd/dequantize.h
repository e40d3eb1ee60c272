#pragma once

#include "backends/cpu/kernels/elementwise.h"
#include "backends/cpu/simd/vector.h"

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// Turns bytes, int8 or uint8 alike, into floats without their zero point.
class Centred {
 public:
  // `quarter` counts in the order of Quantizer::by_block.
  TWITE_INLINE F32 operator()(U8 bytes, int quarter) const {
    const U8 x = bytes ^ flip_;
    const I16 half = I16(quarter / 2 ? zip_high(x, U8{}) : zip_low(x, U8{}));
    const I16 top = splat<int16_t>(0x4b00);  // Under it, the low half of a float counts from 2^23.
    return F32(quarter % 2 ? zip_high(half, top) : zip_low(half, top)) - origin_;
  }

  TWITE_INLINE explicit Centred(const ByteOperand& operand)
      : flip_(splat(operand.flip)), origin_(splat(0x1p23f + static_cast<float>(operand.zero))) {}

 private:
  U8 flip_;
  F32 origin_;
};

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
