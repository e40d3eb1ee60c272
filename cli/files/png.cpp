#include "files/png.h"

#include <climits>
#include <cmath>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb/stb_image_write.h>

#include "terminal.h"
#include "twite/constant.h"
#include "twite/ops/movement.h"

namespace twite::cli {
namespace {

Shape without_ones(const Shape& shape) {
  Shape rest;
  for (const int64_t size : shape) {
    if (size != 1) rest.push_back(size);
  }
  return rest;
}

// To [height, width, channels]. The channels are at whichever end is shorter.
Tensor channels_last(const ConstView& output) {
  Shape shape = without_ones(output.shape());
  if (shape.size() == 2) shape.push_back(1);
  const ConstView view{output.type.with_shape(shape), output.data};
  if (shape[2] <= shape[0]) return Tensor::copy_of(view);
  return compute(ops::Transpose{{1, 2, 0}}, {&view, 1})[0];
}

// Pascal VOC's palette, which deals the bits of a class to the three colours, highest first.
std::vector<uint8_t> class_colours(std::span<const double> values, size_t channels) {
  std::vector<uint8_t> pixels;
  for (size_t at = 0; at < values.size(); at += channels) {
    const std::span<const double> scores = values.subspan(at, channels);
    const auto number = channels > 1 ? std::ranges::max_element(scores) - scores.begin()
                                     : static_cast<int64_t>(std::fmod(scores[0], 0x1p24));
    for (int colour = 0; colour < 3; ++colour) {
      uint8_t& level = pixels.emplace_back();
      for (int bit = 0; bit < 8; ++bit) level |= (number >> (3 * bit + colour) & 1) << (7 - bit);
    }
  }
  return pixels;
}

// The first usual range that nearly holds the values, or else their own.
std::pair<double, double> black_and_white(std::span<const double> values) {
  double low = INFINITY, high = -INFINITY;
  for (const double value : values) {
    if (std::isfinite(value)) low = std::min(low, value), high = std::max(high, value);
  }
  for (const auto& [black, white] : {std::pair{0.0, 1.0}, {-1.0, 1.0}, {0.0, 255.0}}) {
    const double slack = (white - black) / 10;
    const bool fills = white == 1 || high > white / 8;
    if (low >= black - slack && high <= white + slack && fills) return {black, white};
  }
  return {low, std::max(high, low + 1)};
}

std::vector<uint8_t> levels(std::span<const double> values, double black, double white) {
  std::vector<uint8_t> pixels;
  for (const double value : values) {
    const double level = std::round(255 * (value - black) / (white - black));
    pixels.push_back(static_cast<uint8_t>(std::fmin(std::fmax(level, 0), 255)));
  }
  return pixels;
}

}  // namespace

bool is_picture(const Shape& shape) {
  const int rank = without_ones(shape).size();
  return (rank == 2 || rank == 3) && !shape.contains(0);
}

std::string encode_png(const ConstView& output, const std::string& name) {
  const Tensor tensor = channels_last(output);
  const int64_t height = tensor.shape()[0], width = tensor.shape()[1];
  int64_t channels = tensor.shape()[2];
  require(height * width <= INT_MAX / 8, "output {} is too large for a PNG", in_quotes(name));
  const std::vector<double> values = to_reals(tensor);

  const bool holds_classes = is_integer(tensor.dtype()) && size_of(tensor.dtype()) > 1 &&
                             !tensor.type.element.is_quantized();
  std::vector<uint8_t> pixels;
  if (channels == 1 ? holds_classes : channels != 3 && channels != 4) {
    note(formatted("output {} is drawn with a colour for each class", in_quotes(name)));
    pixels = class_colours(values, static_cast<size_t>(channels));
    channels = 3;
  } else {
    const auto [black, white] = black_and_white(values);
    note(formatted("output {} is drawn from {} for black to {} for white", in_quotes(name),
                   static_cast<float>(black), static_cast<float>(white)));
    pixels = levels(values, black, white);
  }

  std::string file;
  const auto append = [](void* to, void* bytes, int count) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), count);
  };
  require(stbi_write_png_to_func(append, &file, static_cast<int>(width), static_cast<int>(height),
                                 static_cast<int>(channels), pixels.data(), 0) != 0,
          "output {} cannot be encoded as a PNG", in_quotes(name));
  return file;
}

}  // namespace twite::cli
