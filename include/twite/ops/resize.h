// Resampling along any axes.
#pragma once

#include <vector>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// Axes are resampled one after another, from the last to the first. Along each, an output is the
// sum, in order, of its taps' weights times their inputs. Integers go through this in f32, as
// they are stored, and are rounded to nearest even at the end.
struct Resize {
  enum class Mode : uint8_t { kNearest, kLinear, kCubic };
  enum class Rounding : uint8_t { kFloor, kCeil, kHalfDown, kHalfUp };  // For kNearest.

  // Output i samples the input at (i * step + offset) / divisor. Whole numbers here keep
  // positions that fall on a tie exact.
  struct Axis {
    int axis = 0;
    int64_t size = 0;
    double step = 1;
    double offset = 0;
    double divisor = 1;
    double stretch = 1;  // Above 1, widens the filter against aliasing.

    // The usual ways of lining up `size` outputs with `input` inputs.
    static Axis asymmetric(int axis, int64_t input, int64_t size);
    static Axis half_pixel(int axis, int64_t input, int64_t size);
    static Axis align_corners(int axis, int64_t input, int64_t size);
  };

  struct Tap {
    int32_t index;  // Always inside the input.
    float weight;
  };

  static constexpr std::string_view kName = "resize";
  static constexpr Traits kTraits = {.lazy = true};

  std::vector<Axis> axes;  // Distinct, in any order.
  Mode mode = Mode::kLinear;
  Rounding rounding = Rounding::kFloor;
  float cubic_coefficient = -0.75F;
  bool exclude_outside = false;  // Taps beyond the edge are dropped, not moved onto it.

  int64_t taps_per_output(const Axis& axis) const;
  void taps(const Axis& axis, int64_t input_size, int64_t output_index, std::span<Tap> out) const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
