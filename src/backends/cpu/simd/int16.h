#pragma once

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/simd/vector.h"

// A vector of int16 as two of floats: its even elements, and its odd ones.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

TWITE_INLINE I32 odds(I16 x) { return I32(x) >> 16; }
TWITE_INLINE I32 evens(I16 x) { return odds(I16(U32(x) << 16)); }

// NaN goes lowest.
TWITE_INLINE I32 quantized(F32 x, const ByteRange& range) {
  const F32 low = to_float(splat(range.low - range.zero_point)),
            high = to_float(splat(range.high - range.zero_point));
  return round_to_int(min_number(max_number(x, low), high)) + range.zero_point;
}

TWITE_INLINE I16 quantized(F32 even, F32 odd, const ByteRange& range) {
  return I16((U32(quantized(even, range)) & 0xFFFFU) | U32(quantized(odd, range)) << 16);
}

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
