#include <climits>
#include <memory>

#define STB_IMAGE_IMPLEMENTATION
#define STBI_FAILURE_USERMSG
#define STBI_MAX_DIMENSIONS 32768
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_PNM
#include <stb/stb_image.h>

#include "files/exif.h"
#include "files/media.h"
#include "terminal.h"
#include "twite/operator.h"
#include "twite/ops/picture.h"

namespace twite::cli {
namespace {

// Where an input keeps a picture.
struct Layout {
  int height_axis;  // The width's follows it.
  int channels;
  bool channels_first;
};

Layout layout_of(const TensorInfo& input) {
  const Shape& shape = input.default_shape;
  const int rank = shape.size();
  if (rank == 2 && shape[0] != 1) return {0, 1, false};
  if (rank == 3 || (rank == 4 && (shape[0] == 1 || shape[0] == kUnknownDim))) {
    for (const int channels : {3, 1, 4}) {
      if (shape[rank - 1] == channels) return {rank - 3, channels, false};
      if (shape[rank - 3] == channels) return {rank - 2, channels, true};
    }
  }
  fail("its shape {} is not that of one picture with 1, 3 or 4 channels", shape);
}

// To uint8 [height, width, channels].
Tensor decode(std::string_view bytes, int channels) {
  require(bytes.size() <= INT_MAX, "the picture is larger than 2 GiB");
  int width = 0;
  int height = 0;
  stbi_uc* pixels =
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()),
                            static_cast<int>(bytes.size()), &width, &height, nullptr, channels);
  if (pixels == nullptr) {
    const char* reason = stbi_failure_reason();
    fail("cannot decode the picture: {}", printable(reason != nullptr ? reason : "it is damaged"));
  }
  const std::shared_ptr<void> owner(pixels, stbi_image_free);
  require(width > 0 && height > 0, "the picture is empty");
  return {{{DType::kU8, {height, width, channels}}, pixels}, owner};
}

// Without flags, the model's metadata normalises pixels from 0 to 255. An 8-bit input takes pixels
// as they are: its metadata only repeats its quantization, or contradicts it.
PictureOptions with_metadata(PictureOptions options, const TensorInfo& input) {
  const auto& [mean, deviation, labels_file] = input.metadata;
  const bool has_flags =
      !options.range.empty() || !options.mean.empty() || !options.deviation.empty();
  if (has_flags || (mean.empty() && deviation.empty()) || size_of(input.type.dtype()) == 1) {
    return options;
  }
  options.range = {0, 255};
  options.mean.assign(mean.begin(), mean.end());
  options.deviation.assign(deviation.begin(), deviation.end());
  return options;
}

// The real numbers for black and white.
std::pair<double, double> range_of(const TensorInfo& input, const PictureOptions& options) {
  if (!options.range.empty()) return {options.range[0], options.range[1]};
  const Element& element = input.type.element;
  if (!options.mean.empty() || !options.deviation.empty()) return {0, 1};
  if (is_integer(element.dtype()) && (size_of(element.dtype()) == 1 || !element.is_quantized())) {
    const double black = (element.dtype() == DType::kI8 ? -128 : 0) - element.zero_point();
    return {black * element.scale(), (black + 255) * element.scale()};
  }
  note(formatted("input {} gets pixels from 0 to 1; --range, --mean and --std change that",
                 in_quotes(input.name)));
  return {0, 1};
}

std::vector<double> per_channel(const std::vector<double>& values, double usual, size_t channels) {
  if (values.size() == channels) return values;
  require(values.size() <= 1, "--mean and --std take one value or {}, not {}", channels,
          values.size());
  std::vector<double> repeated(channels, values.empty() ? usual : values[0]);
  return repeated;
}

// The flags speak of real numbers from black to white, and the operator of levels.
ops::Picture picture_for(const TensorInfo& input, const Layout& layout, const Shape& shape,
                         const PictureOptions& options) {
  using enum ops::Picture::Format;
  const auto format = [&](bool bgr) {
    if (layout.channels == 1) return kGrey;
    return layout.channels == 3 ? (bgr ? kBgr : kRgb) : (bgr ? kBgra : kRgba);
  };
  ops::Picture op{{format(false)},
                  {.height = shape[layout.height_axis],
                   .width = shape[layout.height_axis + 1],
                   .letterbox = options.letterbox,
                   .fill = {options.fill.begin(), options.fill.end()}},
                  {format(options.bgr), layout.channels_first, {}, {}}};
  if (options.fill.empty()) op.frame.fill = {0};
  const auto [black, white] = range_of(input, options);
  const double levels = 255 / (white - black);
  for (const double mean : per_channel(options.mean, 0, layout.channels)) {
    op.target.mean.push_back(static_cast<float>((mean - black) * levels));
  }
  for (const double deviation : per_channel(options.deviation, 1, layout.channels)) {
    op.target.deviation.push_back(static_cast<float>(deviation * levels));
  }
  if (ops::Picture::can_give(input.type.element)) op.target.element = input.type.element;
  return op;
}

}  // namespace

Tensor decode_picture(std::string_view bytes, const TensorInfo& input,
                      const PictureOptions& flags) {
  const PictureOptions options = with_metadata(flags, input);
  const Layout layout = layout_of(input);
  const Tensor original = upright(decode(bytes, layout.channels), bytes);

  // A side that may vary follows the picture, unless the model suggests a real size for it.
  Type type = input.example_type();
  for (const int side : {0, 1}) {
    const int axis = layout.height_axis + side;
    if (input.type.shape[axis] == kUnknownDim && type.shape[axis] <= 1) {
      type.shape[axis] = original.shape()[side];
    }
  }
  require(type.bytes() > 0, "its shape {} has no room for a picture", type.shape);

  const ops::Picture op = picture_for(input, layout, type.shape, options);
  const Operator fit = Operator::configure(Context({.threads = 1}), {op, {original.type}});
  Tensor fitted(type.with_element(op.target.element));
  std::vector<std::byte> scratch(fit.scratch_bytes());
  fit.run({original.data}, {fitted.data}, scratch.data());
  if (options.letterbox) {
    const auto [top, left, height, width] = op.place(original.shape()[0], original.shape()[1]);
    note(formatted("input {} has the picture at left {}, top {}, {} wide and {} high",
                   in_quotes(input.name), left, top, width, height));
  }
  if (fitted.type == type) return fitted;
  return nearest_tensor(type, {fitted.as<float>().begin(), fitted.as<float>().end()});
}

}  // namespace twite::cli
