// Resize, and its forerunner Upsample.
#include <cmath>

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

using ops::Resize;

enum class Alignment : uint8_t {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kTfHalfPixel,
  kCrop,
};

enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

// How one axis is resized: to `size`, with `outputs` pixels for every `inputs`.
struct Scaling {
  int axis;
  int64_t size;
  double outputs;
  double inputs;
  double crop_start = 0;
  double crop_end = 1;

  double factor() const { return outputs / inputs; }
};

int64_t to_size(double size) {
  require(size >= 0 && size <= kMaxTensorBytes, "cannot resize to {} elements", size);
  return static_cast<int64_t>(size);
}

// A scale such as 0.6 is stored rounded, which would push positions off the ties that they are
// meant to fall on. So this looks for the simple fraction that it stands for.
Scaling by_scale(int axis, int64_t input, float scale) {
  constexpr int kMaxDenominator = 1024;
  require(scale > 0, "a scale is {}", scale);
  const int64_t size = to_size(scale * static_cast<float>(input));
  for (int denominator = 1; denominator <= kMaxDenominator; ++denominator) {
    const double numerator = std::round(double{scale} * denominator);
    if (static_cast<float>(numerator / denominator) == scale) {
      return {axis, size, numerator, static_cast<double>(denominator)};
    }
  }
  return {axis, size, scale, 1};
}

std::vector<Scaling> by_scales(Value x, const Dims& axes, std::span<const double> scales) {
  require(std::ssize(scales) == axes.size(), "{} scales for {} axes", scales.size(), axes.size());
  std::vector<Scaling> result;
  for (int i = 0; i < axes.size(); ++i) {
    result.push_back(
        by_scale(static_cast<int>(axes[i]), x.dim(axes[i]), static_cast<float>(scales[i])));
  }
  return result;
}

std::vector<Scaling> by_sizes(Value x, const Dims& axes, const Dims& sizes, Aspect aspect) {
  require(sizes.size() == axes.size(), "{} sizes for {} axes", sizes.size(), axes.size());
  std::vector<Scaling> result;
  for (int i = 0; i < axes.size(); ++i) {
    result.push_back({static_cast<int>(axes[i]), sizes[i], static_cast<double>(sizes[i]),
                      static_cast<double>(x.dim(axes[i]))});
  }
  if (aspect == Aspect::kStretch || result.empty()) return result;
  const auto [least, most] = std::minmax_element(
      result.begin(), result.end(), [](auto& a, auto& b) { return a.factor() < b.factor(); });
  const Scaling common = aspect == Aspect::kNotLarger ? *least : *most;
  for (Scaling& s : result) {
    s = {s.axis, to_size(std::round(common.outputs * s.inputs / common.inputs)), common.outputs,
         common.inputs};
  }
  return result;
}

Resize::Axis align(const Scaling& s, int64_t input_size, Alignment alignment) {
  const auto input = static_cast<double>(input_size);
  const auto size = static_cast<double>(s.size);
  const auto at = [&](double step, double offset, double divisor) {
    return Resize::Axis{s.axis, s.size, step, offset, divisor};
  };
  switch (alignment) {
    case Alignment::kPytorchHalfPixel:
      if (s.size == 1) return at(0, 0, 1);
      [[fallthrough]];
    case Alignment::kHalfPixel:
      return at(2 * s.inputs, s.inputs - s.outputs, 2 * s.outputs);
    case Alignment::kHalfPixelSymmetric:  // The centres of the input and the output coincide.
      return at(2 * s.inputs, (input - 1) * s.outputs - (size - 1) * s.inputs, 2 * s.outputs);
    case Alignment::kAlignCorners:
      return Resize::Axis::align_corners(s.axis, input_size, s.size);
    case Alignment::kAsymmetric:
      return at(s.inputs, 0, s.outputs);
    case Alignment::kTfHalfPixel:
      return at(2 * s.inputs, s.inputs, 2 * s.outputs);
    case Alignment::kCrop:
      break;
  }
  if (s.size == 1) return at(0, (s.crop_start + s.crop_end) * (input - 1), 2);
  return at((s.crop_end - s.crop_start) * (input - 1), s.crop_start * (input - 1) * (size - 1),
            size - 1);
}

// Puts `fill` wherever `y` was sampled outside an input of this shape.
Value extrapolate(Value y, const Shape& input, std::span<const Resize::Axis> axes, float fill) {
  for (const Resize::Axis& a : axes) {
    const Value index = cast(iota(y.graph(), a.size, a.axis, y.rank()), DType::kF64);
    const Value position = cast((index * a.step + a.offset) / a.divisor, DType::kF32);
    const Value inside = clamp(position, {0, static_cast<float>(input[a.axis] - 1)});
    y = select(compare(Relation::kEqual, position, inside), y, scalar_like(y, fill));
  }
  return y;
}

bool changes(const Scaling& s) {
  return s.outputs != s.inputs || s.crop_start != 0 || s.crop_end != 1;
}

Value apply(const Resize& op, Value x) { return op.axes.empty() ? x : emit(op, {x}); }

// Before opset 11, nearest neighbours round down when enlarging and up when shrinking.
Lowering upsample(Call& call) {
  const auto mode = call.choice<Resize::Mode>("mode", {"nearest", "linear"});
  const std::vector<float> listed = call.reals("scales");
  return [=](In in) {
    const Value x = in[0];
    const auto scales =
        in[1] ? to_reals(known(in[1])) : std::vector<double>(listed.begin(), listed.end());
    Resize down{.mode = mode, .rounding = Resize::Rounding::kCeil};
    Resize up{.mode = mode, .rounding = Resize::Rounding::kFloor};
    for (const Scaling& s : by_scales(x, Dims::range(0, x.rank()), scales)) {
      if (!changes(s)) continue;
      (s.factor() < 1 ? down : up).axes.push_back(align(s, x.dim(s.axis), Alignment::kAsymmetric));
    }
    return apply(up, apply(down, x));
  };
}

Lowering resize(Call& call) {
  if (call.opset() < 11) return upsample(call);
  using enum Resize::Rounding;
  constexpr std::array kRoundings = {kHalfDown, kHalfUp, kFloor, kCeil};
  const Resize filter{
      .mode = call.choice<Resize::Mode>("mode", {"nearest", "linear", "cubic"}),
      .rounding = kRoundings[call.choice<size_t>(
          "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})],
      .cubic_coefficient = call.real("cubic_coeff_a", -0.75F),
      .exclude_outside = call.flag("exclude_outside")};
  const auto alignment = call.choice<Alignment>(
      "coordinate_transformation_mode",
      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
       "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const auto aspect =
      call.choice<Aspect>("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const bool antialias = call.flag("antialias") && filter.mode != Resize::Mode::kNearest;

  return [=, listed = call.dims("axes"), fill = call.real("extrapolation_value", 0)](In in) {
    const Value x = in[0];
    const bool crops = alignment == Alignment::kCrop;
    const bool has_sizes = in[3] && in[3].type().elements() > 0;
    need({crops ? in[1] : Value(), has_sizes ? in[3] : in[2]});
    const Dims axes = axes_or_all(listed, x.rank());
    std::vector<Scaling> scalings = has_sizes ? by_sizes(x, axes, known_dims(in[3]), aspect)
                                              : by_scales(x, axes, to_reals(known(in[2])));
    if (crops) {
      const std::vector<double> roi = to_reals(known(in[1]));
      require(roi.size() == 2 * scalings.size(), "the region needs two numbers for each axis");
      for (size_t i = 0; i < scalings.size(); ++i) {
        scalings[i].crop_start = roi[i];
        scalings[i].crop_end = roi[scalings.size() + i];
      }
    }
    Resize op = filter;
    for (const Scaling& s : scalings) {
      if (!changes(s)) continue;
      op.axes.push_back(align(s, x.dim(s.axis), alignment));
      if (antialias) op.axes.back().stretch = std::max(1.0, s.inputs / s.outputs);
    }
    const Value y = apply(op, x);
    return crops ? extrapolate(y, x.shape(), op.axes, fill) : y;
  };
}

}  // namespace

void add_resizing(Operators& table) {
  table.add("Resize", 4, resize);
  table.add("Upsample", 2, upsample);
}

}  // namespace twite::onnx
