// The numbers that every kernel of ops::Picture works from.
#pragma once

#include "ops/shade.h"
#include "twite/ops/picture.h"
#include "twite/ops/resize.h"

namespace twite {

int channels_of(ops::Picture::Format format);  // In all its planes.

// A plane's shape or strides as [images, height, width, channels], with `absent` for missing axes.
Dims plane_axes(const Dims& dims, int64_t absent = 1);

// The taps along one axis. A `halved` plane has a sample for each two of the `input` pixels.
class PictureTaps {
 public:
  PictureTaps(const ops::Picture::Frame& frame, int64_t input, int64_t output, bool halved = false);

  int64_t count() const { return count_; }

  // Writes the weights of count() neighbouring samples, all inside the plane, and returns the
  // index of the first. The weights add up to 1 << kTapBits.
  int32_t operator()(int64_t index, std::span<int16_t> weights) const;

 private:
  ops::Resize resize_;
  ops::Resize::Axis axis_;
  int shift_;
  int64_t input_, samples_, count_;
};

struct PicturePlan {
  PicturePlan(const ops::Picture& op, const Shape& first_plane);

  int64_t images, height, width;  // Of the source.
  ops::Picture::Place place;
  int sums;      // The channels that are resampled, counted through both planes.
  int channels;  // Of the result.
  int64_t pixel_step, channel_step;
  std::array<Shade, 4> shades{}, margins{};  // A margin's weights are zero.
};

}  // namespace twite
