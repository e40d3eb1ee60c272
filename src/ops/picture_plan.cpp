#include "ops/picture_plan.h"

#include <algorithm>
#include <cmath>

#include "base/scratch.h"

namespace twite {
namespace {

using ops::Picture;
using enum Picture::Format;
using Mix = std::array<double, 5>;  // The weights of a source's four channels, then a constant.

constexpr int kRed = 0, kGreen = 1, kBlue = 2, kAlpha = 3, kLuma = 4;

bool has_alpha(Picture::Format format) { return format == kRgba || format == kBgra; }

// The colour in a channel, which is also the channel of a colour.
int colour_of(Picture::Format format, int channel) {
  if (format == kGrey) return kLuma;
  return (format == kBgr || format == kBgra) && channel != kAlpha ? kBlue - channel : channel;
}

// The shares of red, green and blue in luma.
std::array<double, 3> luma_shares(Picture::Standard standard) {
  return standard == Picture::Standard::kBt601 ? std::array{0.299, 0.587, 0.114}
                                               : std::array{0.2126, 0.7152, 0.0722};
}

Mix nv12_mix(const Picture::Source& source, int colour) {
  const auto [red, green, blue] = luma_shares(source.standard);
  const double y = source.full_range ? 1 : 255.0 / 219, black = source.full_range ? 0 : 16;
  const double gain = source.full_range ? 2 : 2 * 255.0 / 224;
  const double share_of_u = colour == kBlue ? 1 : colour == kGreen ? -blue / green : 0;
  const double share_of_v = colour == kRed ? 1 : colour == kGreen ? -red / green : 0;
  const double u = gain * (1 - blue) * share_of_u, v = gain * (1 - red) * share_of_v;
  return {y, u, v, 0, -black * y - 128 * (u + v)};
}

Mix mix_of(const Picture::Source& source, int colour) {
  if (colour == kAlpha) return has_alpha(source.format) ? Mix{0, 0, 0, 1} : Mix{0, 0, 0, 0, 255};
  if (source.format == kNv12) return nv12_mix(source, colour);
  if (source.format == kGrey) return {1};
  Mix mix{};
  for (const int part : {kRed, kGreen, kBlue}) {
    mix[colour_of(source.format, part)] =
        colour == kLuma ? luma_shares(Picture::Standard::kBt601)[part] : part == colour;
  }
  return mix;
}

}  // namespace

int channels_of(Picture::Format format) { return format == kGrey ? 1 : has_alpha(format) ? 4 : 3; }

Dims plane_axes(const Dims& dims, int64_t absent) {
  if (dims.size() == 2) return {absent, dims[0], dims[1], absent};
  return dims.size() == 3 ? Dims{absent, dims[0], dims[1], dims[2]} : dims;
}

PictureTaps::PictureTaps(const Picture::Frame& frame, int64_t input, int64_t output, bool halved)
    : resize_{.mode = frame.mode == Picture::Mode::kNearest ? ops::Resize::Mode::kNearest
                                                            : ops::Resize::Mode::kLinear,
              .rounding = ops::Resize::Rounding::kHalfUp,
              .exclude_outside = true},
      axis_(ops::Resize::Axis::half_pixel(0, input, output)),
      shift_(halved ? 1 : 0),
      input_(input),
      samples_((input + shift_) >> shift_) {
  if (frame.antialias && input > output) {
    axis_.stretch = static_cast<double>(input) / static_cast<double>(output);
  }
  count_ = std::min((resize_.taps_per_output(axis_) >> shift_) + shift_, samples_);
}

int32_t PictureTaps::operator()(int64_t index, std::span<int16_t> weights) const {
  const Scratch<ops::Resize::Tap> taps(resize_.taps_per_output(axis_));
  resize_.taps(axis_, input_, index, taps);
  const int32_t first = std::min(taps[0].index >> shift_, static_cast<int32_t>(samples_ - count_));
  std::fill_n(weights.begin(), count_, 0);

  // Rounding the running total, not each weight, keeps a flat picture flat.
  double total = 0, given = 0;
  for (const auto [pixel, weight] : taps) {
    total += weight;
    const double due = std::nearbyint(total * (1 << kTapBits));
    int16_t& sum = weights[(pixel >> shift_) - first];
    sum = static_cast<int16_t>(sum + due - std::exchange(given, due));
  }
  return first;
}

PicturePlan::PicturePlan(const Picture& op, const Shape& first_plane)
    : images(plane_axes(first_plane)[0]),
      height(plane_axes(first_plane)[1]),
      width(plane_axes(first_plane)[2]),
      place(op.place(height, width)),
      channels(channels_of(op.target.format)),
      pixel_step(op.target.channels_first ? 1 : channels),
      channel_step(op.target.channels_first ? op.frame.height * op.frame.width : 1) {
  sums = std::min(channels_of(op.source.format), std::max(channels, 3));
  for (int c = 0; c < channels; ++c) {
    const auto own = [c](const std::vector<float>& list) { return list[c % list.size()]; };
    const double factor = 1 / (double{own(op.target.deviation)} * op.target.element.scale());
    require(std::isfinite(static_cast<float>(factor)), "a deviation or the scale is too near 0");
    shades[c] =
        margins[c] = {{}, own(op.frame.fill), own(op.target.mean), static_cast<float>(factor)};

    const Mix mix = mix_of(op.source, colour_of(op.target.format, c));
    constexpr double kUnit = 1 << (2 * kTapBits - kColumnShift);
    for (int k = 0; k < sums; ++k) shades[c].weights[k] = static_cast<float>(mix[k] / kUnit);
    shades[c].bias = static_cast<float>(mix.back());
  }
}

}  // namespace twite
