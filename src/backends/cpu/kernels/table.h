#pragma once

#include "base/cpu.h"

// A kernel family is a struct of function pointers, declared in kernels/NAME.h. Its source,
// kernels/NAME.cpp, is compiled once per instruction set and ends with
//
//   template <>
//   const Family& table<Family, kIsa>() { static constexpr Family kTable{...}; return kTable; }
//
// Such a source calls no inline function or template from outside its instruction set's namespace,
// the standard library's included: the linker keeps one copy of each, and might keep the AVX one.

namespace twite::cpu {

// The base of a family whose source is named NAME_dot.cpp, and so is also built for the sets
// that only add 8-bit products: VNNI, dotprod and i8mm.
struct UsesDotProducts {};

template <class Family, Isa>
const Family& table();

// The kernels of `Family` to use on `isa`.
template <class Family>
const Family& kernels([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if constexpr (__is_base_of(UsesDotProducts, Family)) {
    if (isa == Isa::kAvx512Vnni) return table<Family, Isa::kAvx512Vnni>();
    if (isa == Isa::kAvxVnni) return table<Family, Isa::kAvxVnni>();
  }
  if (isa == Isa::kAvx512 || isa == Isa::kAvx512Vnni) return table<Family, Isa::kAvx512>();
  if (isa == Isa::kAvx2 || isa == Isa::kAvxVnni) return table<Family, Isa::kAvx2>();
#elif defined(__aarch64__)
  if constexpr (__is_base_of(UsesDotProducts, Family)) {
    if (isa == Isa::kI8mm) return table<Family, Isa::kI8mm>();
    if (isa == Isa::kDotprod) return table<Family, Isa::kDotprod>();
  }
  if (isa != Isa::kScalar) return table<Family, Isa::kNeon>();
#endif
  return table<Family, Isa::kScalar>();
}

}  // namespace twite::cpu
