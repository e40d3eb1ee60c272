// The sixteen activations of the operator library, alone or after a multiplication.
#pragma once

#include <array>
#include <optional>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite {

struct NamedActivation {
  // Below, a is alpha and b is beta, with the value that each has if it is left open.
  enum class Function : uint8_t {
    kIdentity,
    kLinear,         // a x + b; a = 1, b = 0.
    kRelu,           // max(0, x)
    kBoundedRelu,    // min(a, max(0, x)); a = 6.
    kLuBoundedRelu,  // min(a, max(b, x)); both must be given, and a is the upper bound.
    kLeakyRelu,      // x, or a x below zero; a = 0.01.
    kAbs,
    kSquare,
    kLogistic,   // 1 / (1 + exp(-x))
    kTanh,       // a tanh(b x); a = b = 1.
    kSoftRelu,   // ln(1 + exp(x))
    kElu,        // x, or a (exp(x) - 1) below zero; a = 1.
    kHardSwish,  // x min(6, max(0, x + 3)) / 6
    kSwish,      // x / (1 + exp(-a x)); a = 1.
    kGelu,       // x (1 + erf(x / sqrt(2))) / 2
    kSqrt,
  };
  static constexpr std::array<std::string_view, 16> kNames = {
      "identity",   "linear", "relu",     "bounded_relu", "lu_bounded_relu", "leaky_relu",
      "abs",        "square", "logistic", "tanh",         "soft_relu",       "elu",
      "hard_swish", "swish",  "gelu",     "sqrt"};

  Function function = Function::kIdentity;
  std::optional<float> alpha;
  std::optional<float> beta;

  explicit operator bool() const { return function != Function::kIdentity; }
  float a() const;  // As given, or the function's own.
  float b() const;

  // Throws if a number is missing, out of range, or of no use to the function.
  void check() const;
  double operator()(double x) const;  // The same bits on every machine. NaN gives NaN.
  void describe(Attributes& attributes) const;
};

std::string_view to_string(NamedActivation::Function function);

// x is a float, or quantized in 8 or 16 bits; then the result is quantized as `output` or as x.
Value activate(Value x, const NamedActivation& activation,
               const std::optional<Element>& output = {});

}  // namespace twite
#pragma GCC visibility pop
