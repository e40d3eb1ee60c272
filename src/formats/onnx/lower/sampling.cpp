// Sampling an image at computed positions.
#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

enum class Filter : uint8_t { kLinear, kNearest, kCubic };
enum class Outside : uint8_t { kZeros, kBorder, kReflection };

struct Tap {
  Value index;
  Value weight;
};

// The pixels that a position along one axis reads. They may lie outside the image.
std::vector<Tap> taps_at(Value position, Filter filter) {
  if (filter == Filter::kNearest) return {{unary(Fn::kRound, position), scalar_like(position, 1)}};
  const Value left = unary(Fn::kFloor, position);
  const Value t = position - left;
  if (filter == Filter::kLinear) return {{left, 1 - t}, {left + 1, t}};
  constexpr double kA = -0.75;  // Keys' cubic kernel, up to a distance of 1 and from there to 2.
  const auto inner = [](Value d) { return (d * (kA + 2) - (kA + 3)) * d * d + 1; };
  const auto outer = [](Value d) { return (((d - 5) * d + 8) * d - 4) * kA; };
  return {{left - 1, outer(t + 1)},
          {left, inner(t)},
          {left + 1, inner(1 - t)},
          {left + 2, outer(2 - t)}};
}

// Mirrors about the centres of the outermost pixels, or about their outer edges.
Value reflect(Value index, double size, bool about_centres) {
  const double period = about_centres ? std::max(2 * size - 2, 1.0) : 2 * size;
  const Value phase = binary(Fn2::kFloorMod, index, scalar_like(index, period));
  return minimum(phase, (about_centres ? period : period - 1) - phase);
}

struct Sampler {
  Filter filter = Filter::kLinear;
  Outside outside = Outside::kZeros;
  bool align_corners = false;

  // Reads images [N, spatial..., C] at positions in pixels, [N, ..., 1] for each spatial axis.
  // Gives [N, ..., C].
  Value operator()(Value images, const std::vector<Value>& positions) const {
    const int rank = images.rank() - 2;
    if (rank > kMaxSpatialRank) unsupported("images have 1 to {} axes", kMaxSpatialRank);

    // Zeros are a frame of one pixel, onto which everything further out is moved.
    const int64_t frame = outside == Outside::kZeros ? 1 : 0;
    const Dims margins = Dims::filled(rank + 2, frame).with(0, 0).with(rank + 1, 0);
    const Value image = pad(images, margins, margins);
    const Shape framed = image.shape().slice(1, rank + 1);
    const Dims strides = strides_of(framed);

    std::vector<Tap> taps;
    for (int axis = 0; axis < rank; ++axis) {
      const auto size = static_cast<double>(images.dim(axis + 1));
      std::vector<Tap> combined;
      for (auto [index, weight] : taps_at(positions[axis], filter)) {
        if (outside == Outside::kReflection) index = reflect(index, size, align_corners);
        index =
            clamp(index + static_cast<double>(frame), {0, static_cast<float>(framed[axis] - 1)});
        index = cast(index, DType::kI64) * static_cast<double>(strides[axis]);
        if (axis == 0) combined.push_back({index, weight});
        for (const Tap& tap : taps) combined.push_back({tap.index + index, tap.weight * weight});
      }
      taps = std::move(combined);
    }

    const Value pixels = reshape(image, {image.dim(0), framed.product(), image.dim(-1)});
    Value sum;
    for (const auto& [index, weight] : taps) {
      Value term = gather(pixels, squeeze(index, {-1}), 1, 1);
      if (filter != Filter::kNearest) {
        const DType real = is_float(term.dtype()) ? term.dtype() : DType::kF64;
        term = cast(term, real) * cast(weight, real);
      }
      sum = sum ? sum + term : term;
    }
    return sum;
  }
};

Lowering grid_sample(Call& call) {
  const Sampler sample{call.opset() < 20
                           ? call.choice<Filter>("mode", {"bilinear", "nearest", "bicubic"})
                           : call.choice<Filter>("mode", {"linear", "nearest", "cubic"}),
                       call.choice<Outside>("padding_mode", {"zeros", "border", "reflection"}),
                       call.flag("align_corners")};
  return [sample](In in) {
    const Value grid = widen(in[1]);
    const int rank = in[0].rank() - 2;
    require(rank > 0 && grid.rank() == rank + 2 && grid.dim(-1) == rank,
            "grid {} does not fit input {}", grid.shape(), in[0].shape());
    std::vector<Value> positions;
    for (int axis = 0; axis < rank; ++axis) {
      const auto size = static_cast<double>(in[0].dim(axis + 2));
      const Value shifted = slice(grid, -1, rank - 1 - axis, 1) + 1;
      positions.push_back(sample.align_corners ? shifted / 2 * (size - 1)
                                               : (shifted * size - 1) / 2);
    }
    return to_channels_first(
        cast(sample(to_channels_last(widen(in[0])), positions), in[0].dtype()));
  };
}

// (x, weights, offsets, bias if any, mask if any): samples what each tap reads into a channel of
// its own, which leaves a pointwise convolution.
Lowering deformable_conv(Call& call) {
  return [conv = read_conv(call), groups = call.integer("offset_group", 1)](In in) {
    const Value x = widen(in[0]);
    const Value weights = widen(in[1]);
    require(groups > 0 && x.dim(1) % groups == 0, "{} channels do not form {} groups", x.dim(1),
            groups);
    const Geometry geometry = geometry_of(conv, x, weights);
    const int rank = geometry.rank;
    const Shape samples = {x.dim(0) * groups, geometry.taps(), geometry.output_pixels(), 1};
    const Value offsets = reshape(widen(in[2]), {samples[0], samples[1], rank, samples[2]});
    std::vector<Value> positions;
    for (int axis = 0; axis < rank; ++axis) {
      const Value regular = cast(tap_positions(in.graph, geometry, axis), offsets.dtype());
      positions.push_back(reshape(squeeze(slice(offsets, 2, axis, 1), {2}) + regular, samples));
    }
    const Value images = reshape(x, x.shape().with(0, samples[0]).with(1, x.dim(1) / groups));
    Value taps = Sampler{}(to_channels_last(images), positions);
    if (in[4]) taps = taps * reshape(widen(in[4]), samples);

    const Shape columns = {x.dim(0), checked_mul(x.dim(1), samples[1])};
    const Shape pointwise = Dims::filled(rank + 2, 1).with(0, weights.dim(0)).with(1, -1);
    return cast(convolve({.groups = conv.groups},
                         reshape(to_channels_first(taps), columns.joined(geometry.output())),
                         reshape(weights, pointwise), in[3] ? widen(in[3]) : Value()),
                in[0].dtype());
  };
}

Value pool_regions(const ops::RegionPool& op, Value images, Value boxes, Value numbers) {
  return to_channels_first(emit(op, {to_channels_last(images), boxes, numbers}));
}

Lowering roi_align(Call& call) {
  const ops::RegionPool op{call.choice<ops::RegionPool::Method>("mode", {"avg", "max"}),
                           call.integer("output_height", 1), call.integer("output_width", 1),
                           call.integer("sampling_ratio", 0)};
  const bool is_legacy =
      call.opset() < 16 ||
      call.choice<bool>("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
  return [=, scale = call.real("spatial_scale", 1)](In in) {
    const Value boxes = widen(in[1]) * scale;
    if (!is_legacy) return pool_regions(op, in[0], boxes - 0.5, in[2]);
    const Value first = slice(boxes, 1, 0, 2);
    const Value last = maximum(slice(boxes, 1, 2, 2), first + 1);
    return pool_regions(op, in[0], concat({first, last}, 1), in[2]);
  };
}

// (images, rows of an image's number and a box)
Lowering max_roi_pool(Call& call) {
  const Dims bins = call.dims("pooled_shape");
  require(bins.size() == 2, "the pooled shape is {}", bins);
  const ops::RegionPool op{ops::RegionPool::Method::kMaxOfPixels, bins[0], bins[1]};
  return [=, scale = call.real("spatial_scale", 1)](In in) {
    const Value boxes = slice(widen(in[1]), 1, 1, 4) * scale;
    const Value rounded = unary(Fn::kSign, boxes) * unary(Fn::kFloor, unary(Fn::kAbs, boxes) + 0.5);
    return pool_regions(op, in[0], rounded, cast(squeeze(slice(in[1], 1, 0, 1), {1}), DType::kI64));
  };
}

Lowering affine_grid(Call& call) {
  return [align_corners = call.flag("align_corners")](In in) {
    const Value theta = widen(in[0]);
    const Shape pixels = known_dims(in[1]).slice(2);
    const int rank = pixels.size();
    require(theta.shape().slice(1) == Shape{rank, rank + 1}, "theta {} does not fit {} axes",
            theta.shape(), rank);
    const auto column = [&](int i) {
      return reshape(slice(theta, 2, i, 1),
                     Dims::filled(rank + 2, 1).with(0, theta.dim(0)).with(rank + 1, rank));
    };
    Value grid = column(rank);
    for (int axis = 0; axis < rank; ++axis) {
      require(pixels[axis] >= 0, "the size is {}", pixels);
      const auto size = static_cast<double>(pixels[axis]);
      const Value twice = cast(iota(in.graph, pixels[axis], axis + 1, rank + 2, 2), theta.dtype());
      const Value position = align_corners ? twice / std::max(size - 1, 1.0) : (twice + 1) / size;
      grid = grid + (position - 1) * column(rank - 1 - axis);
    }
    return cast(grid, in[0].dtype());
  };
}

}  // namespace

void add_sampling(Operators& table) {
  table.add("AffineGrid", 2, affine_grid);
  table.add("DeformConv", 5, deformable_conv);
  table.add("GridSample", 2, grid_sample);
  table.add("MaxRoiPool", 2, max_roi_pool);
  table.add("RoiAlign", 3, roi_align);
}

}  // namespace twite::onnx
