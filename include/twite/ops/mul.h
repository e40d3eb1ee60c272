// Multiplication with a scale and stated rounding, and of complex numbers.
#pragma once

#include <optional>

#include "twite/graph.h"
#include "twite/ops/activation.h"

#pragma GCC visibility push(default)
namespace twite {

enum class Overflow : uint8_t { kSaturate, kWrap };
enum class Rounding : uint8_t { kZero, kNearestUp, kNearestEven };  // Up is towards +infinity.

namespace ops {

// activation(a * b * scale), broadcast. With q for quantized per tensor (int16 with a zero point
// of 0), the types are
//   uint8, uint8 -> uint8 or int16      int32, int32 -> int32      q uint8, q uint8 -> q uint8
//   uint8, int16 -> int16               f16, f16 -> f16            q int8, q int8 -> q int8
//   int16, uint8 -> int16               f32, f32 -> f32            q int16, q int16 -> q int16
//   int16, int16 -> int16                                          q int16, q int16 -> int32
// A plain integer result is exact: the stored operands times the scale, rounded, then saturated
// or wrapped. Other results ignore both policies; quantized ones round ties away from zero.
struct Mul {
  static constexpr std::string_view kName = "mul";
  static constexpr Traits kTraits = {.min_operands = 2, .elementwise = true, .lazy = true};

  float scale = 1;                // Finite, and not negative.
  std::optional<Element> output;  // By default as the first operand, or int16 if either is.
  Overflow overflow = Overflow::kSaturate;
  Rounding rounding = Rounding::kZero;
  NamedActivation activation;  // For float results, after they are rounded to their type.

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// Both operands are complex64, or both f32 or f16 with a last axis of (real, imaginary).
// Broadcasting counts complex numbers, and the activation takes each part by itself.
struct ComplexMul {
  static constexpr std::string_view kName = "complex_mul";
  static constexpr Traits kTraits = {.min_operands = 2, .lazy = true};

  NamedActivation activation;

  static Shape numbers(const Type& type);  // The shape without the axis of the two parts.

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace ops
}  // namespace twite
#pragma GCC visibility pop
