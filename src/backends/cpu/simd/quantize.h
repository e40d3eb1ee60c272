#pragma once

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/simd/vector.h"

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

// Turns scaled floats into clamp(round_even(x) + zero_point, low, high), as int8 or uint8 alike:
// values are counted from `low`, so that the unsigned pack does the lower clamp. With kBounded,
// they must be known to fit an int32.
template <bool kBounded>
class BasicQuantizer {
 public:
  TWITE_INLINE explicit BasicQuantizer(const ByteRange& range)
      : offset_(splat(static_cast<int16_t>(range.zero_point - range.low))),
        span_(splat(static_cast<uint8_t>(range.high - range.low))),
        low_(splat(static_cast<uint8_t>(range.low))),
        only_packs_(kBounded && range.zero_point == kLowest && range.low == kLowest &&
                    range.high == kLowest + 255) {}

  // The bytes of a, b, c and d, in that order.
  TWITE_INLINE U8 operator()(F32 a, F32 b, F32 c, F32 d) const {
    return order_packed(by_block(a, b, c, d));
  }
  // Each 16-byte block takes four values from each operand's block, which undoes two rounds of
  // zips.
  TWITE_INLINE U8 by_block(F32 a, F32 b, F32 c, F32 d) const {
    const I16 ab = pack_i16(rounded(a), rounded(b)), cd = pack_i16(rounded(c), rounded(d));
    if (__builtin_expect(only_packs_, true))
      return kLowest ? pack_u8(ab, cd) + low_ : pack_u8(ab, cd);
    return min(pack_u8(add_saturated(ab, offset_), add_saturated(cd, offset_)), span_) + low_;
  }

 private:
  static constexpr int kLowest = DotInput(-1) < 0 ? -128 : 0;  // Of most activations here.

  TWITE_INLINE static I32 rounded(F32 x) {
    return round_to_int(kBounded ? x : min_number(x, splat(256.0f)));
  }

  I16 offset_;
  U8 span_, low_;
  bool only_packs_;  // As after most ReLUs.
};

using Quantizer = BasicQuantizer<false>;
using SumQuantizer = BasicQuantizer<true>;  // For the sums that sums_fit_int32 allows.

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
