// Reading images at computed positions.
#pragma once

#include <vector>

#include "twite/graph.h"

namespace twite {

struct Sampler {
  enum class Filter : uint8_t { kLinear, kNearest, kCubic };
  enum class Outside : uint8_t { kZeros, kBorder, kReflection };

  // Reads images [N, spatial..., C] at positions in pixels, [N, ..., 1] for each spatial axis.
  // Gives [N, ..., C]. With `numbers` [R], there are R sets of positions, each in the image named.
  Value operator()(Value images, const std::vector<Value>& positions, Value numbers = {}) const;

  Filter filter = Filter::kLinear;
  Outside outside = Outside::kZeros;
  bool align_corners = false;
};

// (images [N, H, W, C], boxes [R, 4], image numbers [R]) -> [R, size..., C]. A box is (y, x, y, x),
// where 0 and 1 are the centres of the outermost pixels, and its corners are sampled.
struct CropAndResize {
  Value operator()(Value images, Value boxes, Value numbers) const;

  Dims size;
  bool nearest = false;
  double fill = 0;  // For samples outside the image.
};

}  // namespace twite
