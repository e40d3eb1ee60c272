#pragma once

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/simd/vector.h"

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// Turns scaled floats into clamp(round_even(x) + zero_point, low, high), as int8 or uint8 alike:
// values are counted from `low`, so that the unsigned pack does the lower clamp.
class Quantizer {
 public:
  TWITE_INLINE explicit Quantizer(const ByteRange& range)
      : ceiling_(splat(static_cast<float>(range.high - range.zero_point))),
        offset_(splat(static_cast<int16_t>(range.zero_point - range.low))),
        low_(splat(static_cast<uint8_t>(range.low))) {}

  // The bytes of a, b, c and d, in that order.
  TWITE_INLINE U8 operator()(F32 a, F32 b, F32 c, F32 d) const {
    return order_packed(by_block(a, b, c, d));
  }
  // Each 16-byte block takes four values from each operand's block, which undoes two rounds of
  // zips.
  TWITE_INLINE U8 by_block(F32 a, F32 b, F32 c, F32 d) const {
    return pack_u8(halves(a, b), halves(c, d)) + low_;
  }

 private:
  TWITE_INLINE I16 halves(F32 a, F32 b) const {
    const I16 rounded = pack_i16(round_to_int(min(a, ceiling_)), round_to_int(min(b, ceiling_)));
    return add_saturated(rounded, offset_);
  }

  F32 ceiling_;
  I16 offset_;
  U8 low_;
};

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
