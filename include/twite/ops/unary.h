// Functions of one element.
#pragma once

#include <optional>

#include "twite/graph.h"
#include "twite/ops/clamp.h"

#pragma GCC visibility push(default)
namespace twite {
namespace ops {

// A quantized operand is dequantized, and the result quantized as `output` or as the operand.
struct Unary {
  enum class Function : uint8_t {
    // These also take plain integers.
    kAbs,
    kNeg,
    kSign,
    kClamp,  // To [alpha, beta].
    kNot,    // Logical for bool, bitwise for integers; takes nothing else.
    // These take floats and quantized values.
    kFloor,
    kCeil,
    kRound,  // Ties to even.
    kReciprocal,
    kSqrt,
    kRsqrt,
    kExp,
    kLog,
    kErf,
    kSin,
    kCos,
    kTan,
    kAsin,
    kAcos,
    kAtan,
    kSinh,
    kCosh,
    kTanh,
    kAsinh,
    kAcosh,
    kAtanh,
    kSigmoid,
    kSoftplus,
    kSwish,
    kGelu,
    kGeluTanh,
    kElu,          // x, or alpha * (exp(x) - 1) below zero.
    kLeakyRelu,    // x, or alpha * x below zero.
    kHardSigmoid,  // alpha * x + beta, clamped to [0, 1].
    kHardSwish,    // x * (x / 6 + 1 / 2, clamped to [0, 1]).
  };

  static constexpr std::string_view kName = "unary";
  static constexpr Traits kTraits = {.elementwise = true, .lazy = true};

  Function function;
  float alpha = 0;
  float beta = 0;
  std::optional<Element> output;

  double operator()(double x) const;  // The same bits on every machine.

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

std::string_view to_string(Unary::Function function);

// (x, table): maps each 8-bit or 16-bit x to table[x - lowest(x's type)].
struct Lookup {
  static constexpr std::string_view kName = "lookup";
  static constexpr Traits kTraits = {.min_operands = 2, .lazy = true};

  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace ops

Value unary(ops::Unary::Function function, Value x, float alpha = 0, float beta = 0);
Value clamp(Value x, Clamp limits);  // Adds nothing if there are no limits.

inline Value operator-(Value x) { return unary(ops::Unary::Function::kNeg, x); }
inline Value exp(Value x) { return unary(ops::Unary::Function::kExp, x); }
inline Value sqrt(Value x) { return unary(ops::Unary::Function::kSqrt, x); }
inline Value rsqrt(Value x) { return unary(ops::Unary::Function::kRsqrt, x); }
inline Value tanh(Value x) { return unary(ops::Unary::Function::kTanh, x); }
inline Value sigmoid(Value x) { return unary(ops::Unary::Function::kSigmoid, x); }
inline Value relu(Value x) { return clamp(x, Clamp::relu()); }

}  // namespace twite
#pragma GCC visibility pop
