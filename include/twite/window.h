// Sliding windows and their padding.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "twite/shape.h"

#pragma GCC visibility push(default)
namespace twite {

inline constexpr int kMaxSpatialRank = 3;

// One entry per spatial axis. Empty strides and dilations mean ones.
struct Window {
  Dims size;  // A convolution may leave it empty: its weights tell.
  Dims strides;
  Dims dilations;
};

struct Padding2D {
  int64_t top = 0;
  int64_t bottom = 0;
  int64_t left = 0;
  int64_t right = 0;

  bool operator==(const Padding2D&) const = default;
};

struct Padding {
  enum class Kind : uint8_t {
    kExplicit,
    kValid,
    kSameUpper,  // An odd pixel goes at the end.
    kSameLower,  // An odd pixel goes at the start.
  };

  Kind kind = Kind::kValid;
  Dims before;  // For kExplicit, one entry per spatial axis.
  Dims after;
  // For kExplicit: a last window that overhangs the padded input still counts, provided that it
  // starts inside the input or its leading padding.
  bool ceil_mode = false;

  static Padding valid() { return {}; }
  static Padding same_upper() { return {Kind::kSameUpper}; }
  static Padding same_lower() { return {Kind::kSameLower}; }
  static Padding of(const Dims& before, const Dims& after) {
    return {Kind::kExplicit, before, after};
  }
  static Padding of(const Padding2D& p) { return of({p.top, p.left}, {p.bottom, p.right}); }
};

// One axis of a window laid over an input. Tap k of output o reads input
// o * stride + k * dilation - before. In a transposed convolution the two swap roles: tap k of
// input i adds to output i * stride + k * dilation - before.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;

  int64_t extent() const { return (size - 1) * dilation + 1; }
  int64_t position(int64_t index, int64_t tap) const {
    return index * stride + tap * dilation - before;
  }
};

// A window and its padding resolved against an input: what shape rules and kernels work from.
// Lower ranks are led by unit axes, so a kernel for (depth, height, width) serves them all.
struct Geometry {
  std::array<WindowAxis, kMaxSpatialRank> axes;
  int rank = 0;

  const WindowAxis& depth() const { return axes[0]; }
  const WindowAxis& height() const { return axes[1]; }
  const WindowAxis& width() const { return axes[2]; }
  const WindowAxis& axis(int index) const { return axes.at(kMaxSpatialRank - rank + index); }

  int64_t taps() const { return depth().size * height().size * width().size; }
  int64_t input_pixels() const { return depth().input * height().input * width().input; }
  int64_t output_pixels() const { return depth().output * height().output * width().output; }
  Dims output() const;
  Padding padding() const;  // Explicit.
  Padding2D padding_2d() const {
    return {height().before, height().after, width().before, width().after};
  }
};

// How a transposed convolution picks its output size, which its input leaves open.
struct Transposition {
  Dims output;  // The size itself, if the model gives it.
  Dims extra;   // Or pixels to add at the end of the natural size.
};

// Resolves `padding` for the spatial sizes `input`. With `transposed`, the window scatters
// instead of gathering, and padding crops the output.
Geometry resolve(const Padding& padding, const Window& window, const Dims& input,
                 const Transposition* transposed = nullptr);

std::string to_string(const Window& window);
std::string to_string(const Padding& padding);

}  // namespace twite
#pragma GCC visibility pop
