// Functions of two or three broadcast elements.
#pragma once

#include <optional>

#include "twite/graph.h"
#include "twite/ops/clamp.h"

#pragma GCC visibility push(default)
namespace twite {
namespace ops {

// Operands have one data type, or are both quantized per tensor. Plain integers wrap on
// overflow, and dividing one by zero is an error.
struct Binary {
  enum class Function : uint8_t {
    kAdd,
    kSub,
    kMul,
    kDiv,  // Integers round towards zero.
    kFloorDiv,
    kMod,       // Has the sign of the dividend.
    kFloorMod,  // Has the sign of the divisor.
    kMin,       // Min and max pass NaN on from either side.
    kMax,
    kPow,
    kPrelu,  // a, or a * b where a is below zero.
    kAtan2,
    // These take only integers and bools.
    kAnd,
    kOr,
    kXor,
    kShiftLeft,
    kShiftRight,
  };

  static constexpr std::string_view kName = "binary";
  static constexpr Traits kTraits = {.min_operands = 2, .elementwise = true, .lazy = true};

  Function function;
  Clamp clamp;
  std::optional<Element> output;  // For quantized operands; by default, as the first.

  bool commutes() const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

std::string_view to_string(Binary::Function function);

// Gives bools. Quantized operands are compared by their real values.
struct Compare {
  enum class Relation : uint8_t { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

  static constexpr std::string_view kName = "compare";
  static constexpr Traits kTraits = {.min_operands = 2, .elementwise = true, .lazy = true};

  Relation relation;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// (condition, if_true, if_false)
struct Select {
  static constexpr std::string_view kName = "select";
  static constexpr Traits kTraits = {.min_operands = 3, .elementwise = true, .lazy = true};

  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace ops

Value binary(ops::Binary::Function function, Value a, Value b);
Value compare(ops::Compare::Relation relation, Value a, Value b);
Value select(Value condition, Value if_true, Value if_false);

inline Value operator+(Value a, Value b) { return binary(ops::Binary::Function::kAdd, a, b); }
inline Value operator-(Value a, Value b) { return binary(ops::Binary::Function::kSub, a, b); }
inline Value operator*(Value a, Value b) { return binary(ops::Binary::Function::kMul, a, b); }
inline Value operator/(Value a, Value b) { return binary(ops::Binary::Function::kDiv, a, b); }
inline Value minimum(Value a, Value b) { return binary(ops::Binary::Function::kMin, a, b); }
inline Value maximum(Value a, Value b) { return binary(ops::Binary::Function::kMax, a, b); }

// A constant of rank 0, in the graph and with the element type of `like`, nearest to `real`.
Value scalar_like(Value like, double real);

inline Value operator+(Value a, double b) { return a + scalar_like(a, b); }
inline Value operator-(Value a, double b) { return a - scalar_like(a, b); }
inline Value operator*(Value a, double b) { return a * scalar_like(a, b); }
inline Value operator/(Value a, double b) { return a / scalar_like(a, b); }
inline Value operator-(double a, Value b) { return scalar_like(b, a) - b; }

}  // namespace twite
#pragma GCC visibility pop
