// Pooling over regions of an image, as two-stage detectors do.
#pragma once

#include "twite/graph.h"

#pragma GCC visibility push(default)
namespace twite::ops {

// (images [N, H, W, C], boxes [R, 4] as corners (x, y, x, y) in pixels, image numbers [R]), in
// floats: divides each box into a grid of bins, and pools each bin. Gives [R, rows, columns, C].
struct RegionPool {
  enum class Method : uint8_t {
    kMeanOfSamples,  // Samples are bilinear. One further than a pixel outside the image is zero.
    kMaxOfTerms,     // The largest of the four weighted pixels of any sample.
    kMaxOfPixels,    // Boxes include their last pixel, and bins grow to whole pixels.
  };

  static constexpr std::string_view kName = "region_pool";
  static constexpr Traits kTraits = {.min_operands = 3};
  static constexpr int64_t kMaxSamples = 1 << 14;  // Along a side of a box.

  Method method = Method::kMeanOfSamples;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t samples = 0;  // Along a side of a bin. Zero means one for each pixel.

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace twite::ops
#pragma GCC visibility pop
