// Sampling an image at computed positions.
#include "ops/layers/sampling.h"

#include "formats/onnx/lower/common.h"
#include "ops/layers/detection.h"
#include "ops/layers/pooling.h"

namespace twite::onnx {
namespace {

using Filter = Sampler::Filter;
using Outside = Sampler::Outside;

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

Lowering roi_align(Call& call) {
  const ops::RegionPool op{call.choice<ops::RegionPool::Method>("mode", {"avg", "max"}),
                           call.integer("output_height", 1), call.integer("output_width", 1),
                           call.integer("sampling_ratio", 0)};
  const bool is_legacy =
      call.opset() < 16 ||
      call.choice<bool>("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
  return [=, scale = call.real("spatial_scale", 1)](In in) {
    return to_channels_first(
        align_regions(op, to_channels_last(in[0]), in[1], in[2], scale, !is_legacy));
  };
}

// (images, rows of an image's number and a box)
Lowering max_roi_pool(Call& call) {
  const Dims bins = call.dims("pooled_shape");
  return [=, scale = call.real("spatial_scale", 1)](In in) {
    const Value numbers = cast(squeeze(slice(in[1], 1, 0, 1), {1}), DType::kI64);
    return to_channels_first(
        pool_regions(bins, to_channels_last(in[0]), slice(in[1], 1, 1, 4), numbers, scale));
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
