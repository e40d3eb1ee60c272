// The functions that add data movement to a graph.
#include <algorithm>

#include "twite/ops/movement.h"

namespace twite {
namespace {

// Distinct, counted from the start, and ascending.
Dims sorted_axes(Dims axes, int rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  std::stable_sort(axes.begin(), axes.end());
  require(std::adjacent_find(axes.begin(), axes.end()) == axes.end(), "axes {} repeat", axes);
  return axes;
}

bool has_shape(Value x, const Shape& shape) { return x.type().is_static() && x.shape() == shape; }

}  // namespace

Value reshape(Value x, const Shape& shape) {
  if (!x.type().is_static()) return emit(ops::Reshape{shape}, {x});
  const Shape resolved = ops::Reshape{shape}.infer({&x.type(), 1}).shape;
  return has_shape(x, resolved) ? x : emit(ops::Reshape{resolved}, {x});
}

Value squeeze(Value x, const Dims& axes) {
  const Dims dropped = sorted_axes(axes, x.rank());
  Shape shape;
  for (int i = 0; i < x.rank(); ++i) {
    if (!dropped.contains(i)) shape.push_back(x.dim(i));
    require(!dropped.contains(i) || x.dim(i) == 1, "axis {} of {} is not of size 1", i, x.shape());
  }
  return reshape(x, shape);
}

Value unsqueeze(Value x, const Dims& axes) {
  Shape shape = x.shape();
  for (const int64_t axis : sorted_axes(axes, x.rank() + axes.size())) {
    shape.insert(static_cast<int>(axis), 1);
  }
  return reshape(x, shape);
}

Value transpose(Value x, const Dims& order) {
  Dims normalized = order;
  for (int64_t& axis : normalized) axis = normalize_axis(axis, order.size());
  if (x.type().is_static() && normalized == Dims::range(0, x.rank())) return x;
  return emit(ops::Transpose{normalized}, {x});
}

Value move_axis(Value x, int64_t from, int64_t to) {
  Dims order = Dims::range(0, x.rank());
  order.erase(normalize_axis(from, x.rank()));
  order.insert(normalize_axis(to, x.rank()), normalize_axis(from, x.rank()));
  return transpose(x, order);
}

Value slice(Value x, int64_t axis, int64_t start, int64_t size, int64_t step) {
  const int i = normalize_axis(axis, x.rank());
  if (start == 0 && size == x.dim(i) && step == 1) return x;
  ops::Slice part = ops::Slice::whole(x.shape());
  part.starts[i] = start;
  part.sizes[i] = size;
  part.steps[i] = step;
  return emit(part, {x});
}

Value broadcast(Value x, const Shape& shape) {
  return has_shape(x, shape) ? x : emit(ops::Broadcast{shape}, {x});
}

Value concat(std::vector<Value> parts, int64_t axis) {
  require(!parts.empty(), "there is nothing to join");
  const ops::Concat op{normalize_axis(axis, parts[0].rank())};
  return parts.size() == 1 ? parts[0] : emit(op, std::move(parts));
}

std::vector<Value> split(Value x, int64_t axis, std::span<const int64_t> sizes) {
  std::vector<Value> parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start += size;
  }
  require(start == x.dim(axis), "parts of {} in all do not make axis {} of {}", start, axis,
          x.shape());
  return parts;
}

Value pad(Value x, const Dims& before, const Dims& after, ops::Pad::Mode mode, Value fill) {
  require(before.size() == x.rank() && after.size() == x.rank(),
          "padding of {} and {} does not suit {}", before, after, x.shape());
  // Padding comes first, so that a crop may also eat into what the other end adds.
  ops::Pad grow{before, after, mode};
  ops::Slice crop = ops::Slice::whole(x.shape());
  for (int i = 0; i < x.rank(); ++i) {
    grow.before[i] = std::max<int64_t>(before[i], 0);
    grow.after[i] = std::max<int64_t>(after[i], 0);
    crop.starts[i] = checked_mul(std::min<int64_t>(before[i], 0), -1);
    crop.sizes[i] = checked_add(checked_add(x.dim(i), before[i]), after[i]);
  }
  const Dims none = Dims::filled(x.rank(), 0);
  if (grow.before != none || grow.after != none) {
    x = emit(grow, {x, mode == ops::Pad::Mode::kConstant ? fill : Value()});
  }
  return crop.sizes == x.shape() ? x : emit(crop, {x});
}

}  // namespace twite
