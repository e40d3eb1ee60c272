#include "twite/ops/picture.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"
#include "base/scratch.h"
#include "ops/picture_plan.h"
#include "ops/quantized.h"

namespace twite::ops {
namespace {

void require_sides(std::string_view what, int64_t height, int64_t width) {
  require(std::min(height, width) >= 1 && std::max(height, width) <= Picture::kMaxSide,
          "the {} is {} by {}, but a side must be from 1 to {}", what, height, width,
          Picture::kMaxSide);
}

Shape checked_plane(const Type& plane, std::string_view name, int channels) {
  require(plane.element == DType::kU8, "{} must be plain uint8, not {}", name, plane.element);
  require(plane.rank() >= 2 && plane.rank() <= 4 && plane_axes(plane.shape)[3] == channels,
          "{} must be [height, width, {}], after any batch axis, not {}", name, channels,
          plane.shape);
  return plane_axes(plane.shape);
}

void require_list(const std::vector<float>& list, std::string_view name, int channels) {
  require(list.size() == 1 || std::ssize(list) == channels, "{} takes one value or {}, not {}",
          name, channels, list.size());
  for (const float x : list) require(std::isfinite(x), "{} cannot be {}", name, x);
}

// The weights of one output along an axis.
struct Taps {
  Taps(const PictureTaps& taps, int64_t index)
      : weights(taps.count()), first(taps(index, weights)) {}

  Scratch<int16_t> weights;
  int64_t first;
};

// Channel `k` of the source, counted through both planes, under these taps.
int32_t resampled(Inputs in, int64_t image, int k, const Taps& rows, const Taps& columns) {
  const int shift = in.size() == 2 && k > 0 ? 1 : 0;
  const ConstView& plane = in[shift];
  const Dims strides = strides_of(plane_axes(plane.shape()));
  const uint8_t* samples = plane.as<uint8_t>().data() + image * strides[0] + k - shift;
  int32_t sum = 0;
  for (int64_t x = columns.first; const int16_t across : columns.weights) {
    int32_t column = kColumnHalf;
    for (int64_t y = rows.first; const int16_t down : rows.weights) {
      column += down * samples[(y++ >> shift) * strides[1] + (x >> shift) * strides[2]];
    }
    sum += across * (column >> kColumnShift);
    ++x;
  }
  return sum;
}

float shaded(const Shade& shade, const std::array<int32_t, 4>& sums) {
  float level = shade.bias;
  for (int k = 0; k < 4; ++k) level += shade.weights[k] * static_cast<float>(sums[k]);
  return (std::clamp(level, 0.0F, 255.0F) - shade.mean) * shade.factor;
}

}  // namespace

bool Picture::can_give(const Element& element) {
  using enum DType;
  const DType dtype = element.dtype();
  return !element.per_axis() && (dtype == kF32 || dtype == kF16 || dtype == kU8 || dtype == kI8);
}

Picture::Place Picture::place(int64_t height, int64_t width) const {
  require_sides("picture", height, width);
  require_sides("frame", frame.height, frame.width);
  if (!frame.letterbox) return {0, 0, frame.height, frame.width};
  const auto fitted = [](int64_t side, int64_t limit, int64_t other, int64_t other_limit) {
    return std::clamp<int64_t>((2 * side * other_limit + other) / (2 * other), 1, limit);
  };
  const int64_t rows = fitted(height, frame.height, width, frame.width);
  const int64_t columns = fitted(width, frame.width, height, frame.height);
  return {(frame.height - rows) / 2, (frame.width - columns) / 2, rows, columns};
}

void Picture::describe(Attributes& attributes) const {
  const auto formats = {"rgb", "bgr", "rgba", "bgra", "grey", "nv12"};
  attributes.choice("from", source.format, formats);
  if (source.format == Format::kNv12) {
    attributes.choice("standard", source.standard, {"bt601", "bt709"});
    attributes("full_range", source.full_range, false);
  }
  attributes("height", frame.height)("width", frame.width);
  attributes.choice("mode", frame.mode, {"linear", "nearest"});
  attributes("antialias", frame.antialias, true)("letterbox", frame.letterbox, false);
  for (const float level : frame.fill) attributes("fill", level);
  attributes.choice("to", target.format, formats)("channels_first", target.channels_first, false);
  for (const float mean : target.mean) attributes("mean", mean);
  for (const float deviation : target.deviation) attributes("deviation", deviation);
  attributes("element", target.element);
}

Type Picture::infer(Types in) const {
  const bool is_nv12 = source.format == Format::kNv12;
  require(in.size() == (is_nv12 ? 2 : 1),
          "NV12 takes luma and chroma, and other formats one plane");
  const Shape plane = is_nv12 ? checked_plane(in[0], "luma", 1)
                              : checked_plane(in[0], "the pixels", channels_of(source.format));
  if (is_nv12) {
    const Shape halved = {plane[0], (plane[1] + 1) / 2, (plane[2] + 1) / 2, 2};
    require(checked_plane(in[1], "chroma", 2) == halved, "luma of {} needs chroma of {}, not {}",
            in[0].shape, halved.slice(in[0].rank() == 4 ? 0 : 1), in[1].shape);
  }

  require(target.format != Format::kNv12, "the result cannot be NV12");
  require(can_give(target.element),
          "the result must be f32, f16, or bytes with at most one scale, not {}", target.element);
  const int channels = channels_of(target.format);
  require_list(target.mean, "mean", channels);
  require_list(target.deviation, "deviation", channels);
  require_list(frame.fill, "fill", channels);
  for (const float level : frame.fill) {
    require(level >= 0 && level <= 255, "fill is a level from 0 to 255, not {}", level);
  }

  const PicturePlan plan(*this, plane);
  const Shape shape = target.channels_first
                          ? Shape{plan.images, channels, frame.height, frame.width}
                          : Shape{plan.images, frame.height, frame.width, channels};
  return {target.element, shape.slice(in[0].rank() == 4 ? 0 : 1)};
}

void Picture::reference(Inputs in, Outputs out) const {
  const PicturePlan plan(*this, in[0].shape());
  const Place& place = plan.place;
  const PictureTaps down(frame, plan.height, place.height), across(frame, plan.width, place.width);
  const int64_t area = frame.height * frame.width;
  for (int64_t i = 0; i < plan.images * area; ++i) {
    const int64_t image = i / area, pixel = i % area;
    const int64_t y = pixel / frame.width - place.top, x = pixel % frame.width - place.left;
    const bool is_inside = y >= 0 && y < place.height && x >= 0 && x < place.width;
    std::array<int32_t, 4> sums{};
    if (is_inside) {
      const Taps rows(down, y), columns(across, x);
      for (int k = 0; k < plan.sums; ++k) sums[k] = resampled(in, image, k, rows, columns);
    }
    for (int c = 0; c < plan.channels; ++c) {
      double result = shaded(is_inside ? plan.shades[c] : plan.margins[c], sums);
      if (!is_float(out[0].dtype())) result = Quantizer(target.element)(result);
      store_one(result, out[0],
                image * area * plan.channels + pixel * plan.pixel_step + c * plan.channel_step);
    }
  }
}

}  // namespace twite::ops
