// Pooling, resizing and cropping of [N, spatial..., C].
#include "ops/layers/pooling.h"

#include <algorithm>

#include "library/catalogue/layers.h"
#include "library/catalogue/numbers.h"
#include "ops/layers/sampling.h"

namespace twite::catalogue {
namespace {

// Windows lie side by side unless there are strides.
std::vector<Parameter> with_pool(const std::vector<Parameter>& others = {}) {
  std::vector<Parameter> all = with_window(others);
  all.front() = integers("strides", kOpen);
  all.insert(all.begin(), integers("size"));
  all.push_back(flag("ceil_mode"));
  return all;
}

template <class Pool>
Pool pool_of(Call call) {
  const auto dims = [&](std::string_view name) { return call.dims(name, spatial_rank(call[0])); };
  Pool pool{{dims("size"), dims(call.has("strides") ? "strides" : "size"), dims("dilations")},
            padding_of(call)};
  pool.padding.ceil_mode = call.flag("ceil_mode");
  require(!pool.padding.ceil_mode || pool.padding.kind == Padding::Kind::kExplicit,
          "ceil_mode needs explicit padding");
  return pool;
}

ops::AveragePool average_of(Call call) {
  auto pool = pool_of<ops::AveragePool>(call);
  if (call.flag("count_padding")) pool.divisor = ops::AveragePool::Divisor::kWithPadding;
  return pool;
}

Value max_pool(Call call) { return emit(pool_of<ops::MaxPool>(call), {call[0]}); }

Value average_pool(Call call) {
  ops::AveragePool pool = average_of(call);
  pool.output = call.element("dtype");
  return emit(pool, {call[0]});
}

std::vector<Value> max_pool_with_indices(Call call) {
  const Value x = call[0];
  const Value maxima = max_pool(call);
  const Value pixels = pixels_of_maxima(to_channels_first(x), to_channels_first(maxima),
                                        pool_of<ops::MaxPool>(call).geometry(x.shape()));
  const Value firsts = iota(call.graph(), x.dim(0), 0, x.rank(), x.shape().slice(1).product()) +
                       iota(call.graph(), x.dim(-1));
  return {maxima, to_channels_last(pixels) * static_cast<double>(x.dim(-1)) + firsts};
}

Value unpool(Call call) {
  const Value x = call[0];
  require_shape(call[1], "indices", x.shape());
  return max_unpool(x, call[1],
                    Shape{x.dim(0)}.joined(call.dims("size", spatial_rank(x))).joined({x.dim(-1)}));
}

Value resize(Call call) {
  using Resize = ops::Resize;
  constexpr std::array kModes = {Resize::Mode::kLinear, Resize::Mode::kNearest,
                                 Resize::Mode::kCubic};
  constexpr std::array kAlignments = {Resize::Axis::half_pixel, Resize::Axis::asymmetric,
                                      Resize::Axis::align_corners};
  const auto align = kAlignments.at(call.choice<size_t>("alignment"));
  Resize op{.mode = kModes.at(call.choice<size_t>("mode"))};
  if (align != Resize::Axis::asymmetric) op.rounding = Resize::Rounding::kHalfUp;
  const Dims size = call.dims("size", spatial_rank(call[0]));
  for (int axis = 1; axis <= size.size(); ++axis) {
    op.axes.push_back(align(axis, call[0].dim(axis), size[axis - 1]));
  }
  return emit(op, {call[0]});
}

Value crop(Call call) {
  constexpr int64_t kFarthest = INT32_MAX;
  Value x = call[0];
  const Dims first = call.dims("first", spatial_rank(x));
  const Dims last = call.dims("last", first.size());
  const Dims none = Dims::filled(x.rank(), 0);
  for (int axis = 1; axis <= first.size(); ++axis) {
    const auto [low, high] = std::minmax({first[axis - 1], last[axis - 1]});
    require(low >= -kFarthest && high <= kFarthest, "a crop from {} to {} is out of range", first,
            last);
    const int64_t before = std::max<int64_t>(-low, 0);
    const int64_t after = std::max<int64_t>(high + 1 - x.dim(axis), 0);
    x = pad(x, none.with(axis, before), none.with(axis, after), ops::Pad::Mode::kConstant,
            scalar(call, "fill", x.element()));
    x = slice(x, axis, first[axis - 1] + before, high - low + 1, first[axis - 1] == low ? 1 : -1);
  }
  return x;
}

Value crop_and_resize(Call call) {
  const CropAndResize crops{call.dims("size", 2), call.choice<bool>("mode"),
                            static_cast<float>(call.precise("fill"))};
  const bool is_double = call[0].dtype() == DType::kF64;
  return crops(is_double ? call[0] : convert(call[0], DType::kF32), call[1], call[2]);
}

}  // namespace

void add_pooling(Catalogue& catalogue) {
  catalogue.add("max_pool", "The largest element of each window, over 1 to 3 axes.", "x",
                with_pool(), max_pool);
  catalogue.add("average_pool", "The mean of each window, over 1 to 3 axes.", "x",
                with_pool({flag("count_padding"), element("dtype", kOpen)}), average_pool);
  catalogue.add("l2_pool", "The root of the mean square of each window, over 1 to 3 axes.", "x",
                with_pool({flag("count_padding"), element("dtype", kOpen)}), [](Call call) {
                  return float_layer(call, [&](Value x) { return l2_pool(average_of(call), x); });
                });
  catalogue.add("max_pool_with_indices",
                "The maxima, and where in the flattened x the first of each lies.", "x",
                with_pool(), max_pool_with_indices);
  catalogue.add("max_unpool", "Zeros of the spatial size, with x at the flat indices.", "x indices",
                {integers("size")}, unpool);
  catalogue.add("resize", "Resamples the spatial axes to a size.", "x",
                {integers("size"), choice("mode", {"linear", "nearest", "cubic"}),
                 choice("alignment", {"half_pixel", "asymmetric", "align_corners"})},
                resize);
  catalogue.add("crop",
                "The pixels from first to last inclusive, which may run backwards or outside.", "x",
                {integers("first"), integers("last"), real("fill", 0)}, crop);
  catalogue.add(
      "crop_and_resize",
      "Resamples boxes (y, x, y, x), in fractions of the images that indices name, to floats.",
      "images boxes indices",
      {integers("size"), choice("mode", {"linear", "nearest"}), real("fill", 0)}, crop_and_resize);
}

}  // namespace twite::catalogue
