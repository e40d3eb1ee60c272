#include "ops/layers/pooling.h"

#include "ops/builders.h"
#include "twite/ops.h"

namespace twite {

Value l2_pool(const ops::AveragePool& pool, Value x) { return sqrt(emit(pool, {x * x})); }

Value tap_positions(Graph& graph, const Geometry& geometry, int axis) {
  const int rank = geometry.rank;
  const WindowAxis& along = geometry.axis(axis);
  Shape shape = geometry.output();
  for (int i = 0; i < rank; ++i) shape.insert(i, geometry.axis(i).size);
  const Value positions = iota(graph, along.size, axis, 2 * rank, along.dilation) +
                          iota(graph, along.output, rank + axis, 2 * rank, along.stride) -
                          static_cast<double>(along.before);
  return reshape(broadcast(positions, shape), {geometry.taps(), geometry.output_pixels()});
}

Value pixels_of_maxima(Value x, Value maxima, const Geometry& geometry) {
  using enum ops::Binary::Function;
  using enum ops::Compare::Relation;
  Graph& graph = x.graph();
  const Shape image = x.shape().slice(2);
  const int64_t area = image.product();
  const Dims strides = strides_of(image);
  Value pixel = integers(graph, {}, Dims{0});  // Taps on the padding go past the last one.
  for (int axis = 0; axis < image.size(); ++axis) {
    const Value at = tap_positions(graph, geometry, axis);
    const Value inside = binary(kAnd, compare(kGreaterEqual, at, 0),
                                compare(kLess, at, static_cast<double>(image[axis])));
    pixel = pixel + select(inside, at * static_cast<double>(strides[axis]),
                           scalar_like(at, static_cast<double>(area)));
  }
  const Value last = scalar_like(pixel, static_cast<double>(area - 1));
  const Value taps =
      gather(reshape(x, x.shape().slice(0, 2).joined({area})), minimum(pixel, last), 2);
  const Value best = reshape(maxima, taps.shape().with(2, 1));
  const Value is_best = binary(kOr, compare(kEqual, taps, best), compare(kNotEqual, taps, taps));
  const Value first = reduce(ops::Reduce::Function::kMin, select(is_best, pixel, last), {2});
  return reshape(minimum(first, last), maxima.shape());
}

Value max_unpool(Value maxima, Value positions, const Shape& shape) {
  const Value zeros = broadcast(scalar_like(maxima, 0), {shape.product()});
  return reshape(emit(ops::Scatter{}, {zeros, unsqueeze(positions, {-1}), maxima}), shape);
}

Value dilate(Value x, const Dims& dilations, Value fill) {
  require(dilations.size() == x.rank(), "the dilations {} do not suit {}", dilations, x.shape());
  const Dims none = Dims::filled(dilations.size() + 1, 0);
  for (int axis = 0; axis < dilations.size(); ++axis) {
    require(dilations[axis] > 0, "the dilations {} are not positive", dilations);
    const int64_t gap = dilations[axis] - 1;
    if (gap == 0) continue;
    const Shape spread = x.shape().with(axis, checked_mul(x.dim(axis), dilations[axis]));
    x = pad(unsqueeze(x, {axis + 1}), none, none.with(axis + 1, gap), ops::Pad::Mode::kConstant,
            fill);
    x = slice(reshape(x, spread), axis, 0, std::max<int64_t>(spread[axis] - gap, 0));
  }
  return x;
}

}  // namespace twite
