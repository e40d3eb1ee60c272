// Reductions. They keep each reduced axis, with size 1.
#pragma once

#include <optional>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite {
namespace ops {

struct Reduce {
  // On bools, kMin is "all" and kMax is "any". Both pass NaN on.
  enum class Function : uint8_t { kSum, kMean, kProduct, kMin, kMax };

  static constexpr std::string_view kName = "reduce";
  static constexpr Traits kTraits = {.lazy = true};

  Function function;
  Dims axes;                      // Ascending.
  std::optional<Element> output;  // For a quantized input; by default, the same.

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

// The position of the largest or smallest element along an axis.
struct ArgReduce {
  static constexpr std::string_view kName = "arg_reduce";
  static constexpr Traits kTraits = {.lazy = true};

  int axis = 0;
  bool largest = true;
  bool last_of_ties = false;
  DType dtype = DType::kI64;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace ops

// Axes may repeat, come in any order and count from the end.
Value reduce(ops::Reduce::Function function, Value x, const Dims& axes, bool keep_dims = true,
             const std::optional<Element>& output = {});

}  // namespace twite
#pragma GCC visibility pop
