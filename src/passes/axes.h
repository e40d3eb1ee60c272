// How transposes and reshapes treat axes.
#pragma once

#include <optional>

#include "twite/graph.h"

namespace twite::passes {

// `shape` with leading ones, as broadcasting to `rank` axes sees it.
inline Shape with_rank(const Shape& shape, int rank) {
  return Shape::filled(rank - shape.size(), 1).joined(shape);
}

// The axes in `order` that are not of size 1. Only their order shows in memory.
Dims without_unit_axes(const Dims& order, const Shape& shape);

// Whether transposing by `order` leaves every element where it is.
bool keeps_memory(const Dims& order, const Shape& shape);

// transpose(x, order), made from the operand of any transpose that made `x`.
Value transposed(Value x, const Dims& order);

// For a reshape of `from` to `to`: the order of `to` that has the same bytes as `order` of `from`.
std::optional<Dims> order_after_reshape(const Dims& order, const Shape& from, const Shape& to);

// For the same reshape: the shape that broadcasts to `to` as `operand` does to `from`.
std::optional<Shape> broadcast_after_reshape(const Shape& operand, const Shape& from,
                                             const Shape& to);

}  // namespace twite::passes
