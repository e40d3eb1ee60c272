#pragma once

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/simd/vector.h"

// How a vector of words times one of weights is added to depthwise sums.

namespace twite::cpu {
inline namespace TWITE_ISA_NAMESPACE {

#ifdef TWITE_NEON
constexpr bool kIsArm = true;

// Given the intrinsics, GCC copies the sums from register to register.
TWITE_INLINE F32 accumulate(F32 sum, F32 x, F32 w) {
  asm("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(x), "w"(w));
  return sum;
}
TWITE_INLINE I32 accumulate(I32 sum, I8 x, I8 w) {
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(w));
  return sum;
}

struct WideSum {
  I32 low, high;
};

template <>
TWITE_INLINE WideSum load<WideSum>(const void* from) {
  return {load<I32>(from), load<I32>(static_cast<const std::byte*>(from) + kBytes)};
}

// Arm has no dot product of int16, but one instruction adds the products of half a vector.
struct WidenedProducts {
  using Words = I16;
  using Sum = WideSum;
  static constexpr Taps kTaps = Taps::kWidened;
  static constexpr int kVectors = 1, kHeaderRows = 2;

  TWITE_INLINE static WideSum add(WideSum sum, I16 x, I16 w) {
    asm("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum.low) : "w"(x), "w"(w));
    asm("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sum.high) : "w"(x), "w"(w));
    return sum;
  }
};
#else
constexpr bool kIsArm = false;

TWITE_INLINE F32 accumulate(F32 sum, F32 x, F32 w) { return fma(x, w, sum); }
TWITE_INLINE I32 accumulate(I32 sum, U8 x, I8 w) { return dot_quads(sum, x, w); }
#endif

}  // namespace TWITE_ISA_NAMESPACE
}  // namespace twite::cpu
