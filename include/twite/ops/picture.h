// From a camera's or a decoder's pixels to a network's input, in one pass.
#pragma once

#include <vector>

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// (pixels) or, for NV12, (luma, chroma) -> [height, width, channels] or [channels, height, width]
//
// A plane is uint8 [height, width, channels], or [height, width] for one channel. It may have a
// batch axis before all three, and the result then has it too. Chroma is [(height + 1) / 2,
// (width + 1) / 2, 2], U before V, and each of its samples covers two by two pixels.
//
// The planes are resampled, then turned into levels from 0 to 255, and these are normalised. Only
// the result is rounded to its type, and it has the same bytes on every back end.
struct Picture {
  enum class Format : uint8_t { kRgb, kBgr, kRgba, kBgra, kGrey, kNv12 };
  enum class Standard : uint8_t { kBt601, kBt709 };
  enum class Mode : uint8_t { kLinear, kNearest };

  struct Source {
    Format format = Format::kRgb;
    Standard standard = Standard::kBt601;  // These two are for NV12.
    bool full_range = false;               // Luma runs from 0 to 255, not from 16 to 235.
  };

  // Here and below, a list has one number, or one for each of the result's channels.
  struct Frame {
    int64_t height = 0, width = 0;
    Mode mode = Mode::kLinear;
    bool antialias = true;          // A linear filter widens when it shrinks, as Pillow's does.
    bool letterbox = false;         // The picture keeps its proportions, and is centred.
    std::vector<float> fill = {0};  // The levels around it.
  };

  // (level - mean) / deviation. Alpha is never blended: it is dropped, kept or made opaque.
  struct Target {
    Format format = Format::kRgb;  // Not NV12.
    bool channels_first = false;
    std::vector<float> mean = {0}, deviation = {1};
    Element element = DType::kF32;
  };

  struct Place {
    int64_t top, left, height, width;
    bool operator==(const Place&) const = default;
  };

  static constexpr std::string_view kName = "picture";
  static constexpr Traits kTraits = {.min_operands = 1, .max_operands = 2};
  static constexpr int64_t kMaxSide = 1 << 20;

  Source source;
  Frame frame;
  Target target;

  // f32, f16, and int8 or uint8, plain or with one scale.
  static bool can_give(const Element& element);

  // Where a picture of this size lands in the frame. The frame's x is the picture's
  // (x - place.left) * width / place.width, and likewise for y.
  Place place(int64_t height, int64_t width) const;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
