// Pooling over one to three spatial axes of [N, spatial..., C].
#pragma once

#include <optional>

#include "twite/graph.h"
#include "twite/ops/clamp.h"
#include "twite/window.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// Padding takes no part in the maximum.
struct MaxPool {
  static constexpr std::string_view kName = "max_pool";
  static constexpr Traits kTraits = {.lazy = true};

  Window window;
  Padding padding;

  Geometry geometry(const Shape& input) const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

struct AveragePool {
  enum class Divisor : uint8_t {
    kInside,       // The taps that fall inside the input.
    kWithPadding,  // Those on padding too, though not the overhang of ceil mode.
  };

  static constexpr std::string_view kName = "average_pool";
  static constexpr Traits kTraits = {.lazy = true};

  Window window;
  Padding padding;
  Divisor divisor = Divisor::kInside;
  std::optional<Element> output;  // For a quantized input; by default, the same.

  Geometry geometry(const Shape& input) const;

  // How many taps of output `index` count along one axis. The divisor is the product over axes.
  int64_t counted_taps(const WindowAxis& axis, int64_t index) const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
