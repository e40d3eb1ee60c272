#include "ops/builders.h"

namespace twite {

Value integers(Graph& graph, const Shape& shape, std::span<const int64_t> values) {
  return graph.add_constant(Tensor::from_integers({DType::kI64, shape}, values));
}

Value iota(Graph& graph, int64_t size, int axis, int rank, int64_t step) {
  require(size >= 0, "size {} is negative", size);
  const Type type{DType::kI64, Dims::filled(rank, 1).with(axis, size)};
  type.check();
  checked_mul(size, step);
  const Digest source = Digest().with("iota").with(to_string(type)).with(step);
  return graph.add_constant(Constant::lazy(type, source, [type, step] {
    Tensor tensor(type);
    int64_t index = 0;
    for (int64_t& value : tensor.as<int64_t>()) value = index++ * step;
    return tensor;
  }));
}

bool fills_with_zero(const Node& pad) {
  const Value fill = pad.operand(1);
  return !fill || (fill.constant() && to_reals(fill.constant()->load())[0] == 0);
}

Value widen(Value x) { return is_narrow_float(x.dtype()) ? cast(x, DType::kF32) : x; }

Value once_sized(std::vector<Value> operands, std::function<Value(Values)> build) {
  const auto lower = [build = std::move(build)](Graph& /*graph*/, Values in) {
    return std::vector{build(in)};
  };
  return emit(ops::Composite{"once sized", 1, lower}, std::move(operands));
}

Value compare(ops::Compare::Relation relation, Value a, double b) {
  return compare(relation, a, scalar_like(a, b));
}

Value softsign(Value x) { return x / (unary(ops::Unary::Function::kAbs, x) + 1); }

Value tile(Value x, const Dims& repeats) {
  require(repeats.size() == x.rank(), "{} repeats for {} axes", repeats.size(), x.rank());
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    if (repeats[axis] == 1) continue;
    require(repeats[axis] >= 0, "repeats {} are negative", repeats);
    const Value column = unsqueeze(x, {axis});
    x = reshape(broadcast(column, column.shape().with(axis, repeats[axis])),
                x.shape().with(axis, checked_mul(x.dim(axis), repeats[axis])));
  }
  return x;
}

Value offsets_along(Value indices, int64_t size, int64_t stride) {
  return gather(iota(indices.graph(), size, 0, 1, stride), indices);
}

Value gather(Value data, Value indices, int axis, int batch_dims) {
  return emit(ops::Gather{axis, batch_dims}, {data, indices});
}

Value gather_nd(Value data, Value coordinates, int64_t batch_dims) {
  const Shape shape = data.shape();
  const int64_t depth = coordinates.dim(-1);
  require(batch_dims >= 0 && batch_dims < coordinates.rank() && depth >= 1 &&
              depth <= shape.size() - batch_dims,
          "indices {} do not fit data {}", coordinates.shape(), shape);
  const int first = static_cast<int>(batch_dims);
  const int last = first + static_cast<int>(depth);
  const Dims indexed = shape.slice(first, last);
  const Dims strides = strides_of(indexed);
  Value flat;
  for (int i = 0; i < depth; ++i) {
    const Value term =
        offsets_along(squeeze(slice(coordinates, -1, i, 1), {-1}), indexed[i], strides[i]);
    flat = flat ? flat + term : term;
  }
  const Shape merged = shape.slice(0, first).joined({indexed.product()}).joined(shape.slice(last));
  return gather(reshape(data, merged), flat, first, first);
}

Value reverse_sequences(Value x, Value lengths) {
  const Value step = iota(x.graph(), x.dim(1), 1, 2);
  const Value length = reshape(cast(lengths, DType::kI64), {x.dim(0), 1});
  const Value is_inside = compare(ops::Compare::Relation::kLess, step, length);
  return gather(x, select(is_inside, length - step - 1, step), 1, 1);
}

// Each round combines every element with the one twice as far back as before.
Value RunningTotal::operator()(Value input, int64_t axis) const {
  Value x = widen(input);
  const int along = normalize_axis(axis, x.rank());
  const auto delayed = [&](int64_t distance) {
    const Dims none = Dims::filled(x.rank(), 0);
    const int64_t shift = reverse ? -distance : distance;
    return pad(x, none.with(along, shift), none.with(along, -shift), ops::Pad::Mode::kConstant,
               scalar_like(x, identity));
  };
  if (exclusive) x = delayed(1);
  for (int64_t distance = 1; distance < x.dim(along); distance *= 2) {
    x = combine(x, delayed(distance));
  }
  return cast(x, input.dtype());
}

}  // namespace twite
