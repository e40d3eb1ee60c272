#include "ops/layers/sampling.h"

#include "ops/builders.h"
#include "twite/ops.h"

namespace twite {
namespace {

using Fn = ops::Unary::Function;
using Filter = Sampler::Filter;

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
  const Value phase = binary(ops::Binary::Function::kFloorMod, index, scalar_like(index, period));
  return minimum(phase, (about_centres ? period : period - 1) - phase);
}

}  // namespace

Value Sampler::operator()(Value images, const std::vector<Value>& positions, Value numbers) const {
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
      index = clamp(index + static_cast<double>(frame), {0, static_cast<float>(framed[axis] - 1)});
      index = cast(index, DType::kI64) * static_cast<double>(strides[axis]);
      if (axis == 0) combined.push_back({index, weight});
      for (const Tap& tap : taps) combined.push_back({tap.index + index, tap.weight * weight});
    }
    taps = std::move(combined);
  }

  const int64_t area = framed.product();
  const Value pixels = reshape(image, {image.dim(0), area, image.dim(-1)});
  const Value starts = numbers ? offsets_along(numbers, image.dim(0), area) : Value();
  const auto read = [&](Value index) {
    if (!numbers) return gather(pixels, index, 1, 1);
    return gather(reshape(pixels, {-1, pixels.dim(2)}),
                  index + unsqueeze(starts, Dims::range(1, index.rank())));
  };
  Value sum;
  for (const auto& [index, weight] : taps) {
    Value term = read(squeeze(index, {-1}));
    if (filter != Filter::kNearest) {
      const DType real = is_float(term.dtype()) ? term.dtype() : DType::kF64;
      term = cast(term, real) * cast(weight, real);
    }
    sum = sum ? sum + term : term;
  }
  return sum;
}

Value CropAndResize::operator()(Value images, Value boxes, Value numbers) const {
  require(images.rank() == 4 && is_float(images.dtype()), "{} holds no images of floats",
          images.type());
  require(
      is_float(boxes.dtype()) && numbers.rank() == 1 && boxes.shape() == Shape{numbers.dim(0), 4},
      "{} and {} are not boxes and their images", boxes.type(), numbers.type());
  require(size.size() == 2 && size[0] > 0 && size[1] > 0, "crops cannot be of size {}", size);
  const Value corners = unsqueeze(widen(boxes), {1, 2});
  std::vector<Value> positions;
  Value result_is_inside;
  for (const int axis : {0, 1}) {
    const auto edge = static_cast<double>(images.dim(axis + 1) - 1);
    const Value first = slice(corners, 3, axis, 1);
    const Value last = slice(corners, 3, axis + 2, 1);
    const Value steps = cast(iota(images.graph(), size[axis], axis + 1, 4), corners.dtype());
    // Weighing the two ends puts the outermost samples exactly on them.
    const Value share = size[axis] > 1 ? steps / static_cast<double>(size[axis] - 1) : steps + 0.5;
    const Value at = (first * (1 - share) + last * share) * edge;
    const Value is_inside =
        compare(ops::Compare::Relation::kEqual, clamp(at, {0, static_cast<float>(edge)}), at);
    result_is_inside =
        axis == 0 ? is_inside : binary(ops::Binary::Function::kAnd, result_is_inside, is_inside);
    positions.push_back(nearest ? unary(Fn::kFloor, at + 0.5) : at);
  }
  const Sampler sample{nearest ? Filter::kNearest : Filter::kLinear, Sampler::Outside::kBorder};
  const Value crops = sample(images, positions, numbers);
  return select(result_is_inside, crops, scalar_like(crops, fill));
}

}  // namespace twite
