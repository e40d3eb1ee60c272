// Operators that pick elements by position.
#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

Lowering along_axis(Call& call, Value (*pick)(Value, Value, int)) {
  return [=, axis = call.integer("axis", 0)](In in) {
    return pick(in[0], in[1], normalize_axis(axis, in[0].rank()));
  };
}

Lowering at_coordinates(Call& call) {
  return [batch_dims = call.integer("batch_dims", 0)](In in) {
    return gather_nd(in[0], in[1], batch_dims);
  };
}

Lowering one_hot(Call& call) {
  return [axis = call.integer("axis", -1), wraps = call.opset() >= 11](In in) {
    const int64_t depth = known_integer(cast(in[1], DType::kI64));
    require(depth >= 0, "the depth is {}", depth);
    Value index = unsqueeze(cast(in[0], DType::kI64), {axis});
    if (wraps) {
      index = select(compare(Relation::kLess, index, 0), index + static_cast<double>(depth), index);
    }
    const Value classes = iota(in.graph, depth, normalize_axis(axis, index.rank()), index.rank());
    return select(compare(Relation::kEqual, index, classes), slice(in[2], 0, 1, 1),
                  slice(in[2], 0, 0, 1));
  };
}

Lowering triangle(Call& call) {
  return [upper = call.flag("upper", true)](In in) {
    const Value x = in[0];
    const Value diagonal = iota(in.graph, x.dim(-1), 1, 2) - iota(in.graph, x.dim(-2), 0, 2);
    const Value k = in[1] ? reshape(in[1], {}) : scalar_like(diagonal, 0);
    const Value kept = compare(upper ? Relation::kGreaterEqual : Relation::kLessEqual, diagonal, k);
    return select(kept, x, scalar_like(x, 0));
  };
}

Lowering reverse_sequence(Call& call) {
  const int64_t time = call.integer("time_axis", 0);
  const int64_t batch = call.integer("batch_axis", 1);
  require((time == 0 && batch == 1) || (time == 1 && batch == 0),
          "the time and batch axes must be the first two");
  return [=](In in) {
    return move_axis(reverse_sequences(move_axis(in[0], batch, 0), in[1]), 0, batch);
  };
}

}  // namespace

Value element_offsets(const Shape& data, Value indices, int axis) {
  const int rank = data.size();
  require(indices.rank() == rank, "data and indices differ in rank");
  const Dims strides = strides_of(data);
  Value flat = offsets_along(indices, data[axis], strides[axis]);
  for (int i = 0; i < rank; ++i) {
    if (i == axis) continue;
    require(indices.dim(i) <= data[i], "indices {} exceed data {}", indices.shape(), data);
    if (indices.dim(i) > 1) flat = flat + iota(flat.graph(), indices.dim(i), i, rank, strides[i]);
  }
  return flat;
}

Value gather_elements(Value data, Value indices, int axis) {
  return gather(reshape(data, {-1}), element_offsets(data.shape(), indices, axis));
}

void add_indexing(Operators& table) {
  table.add("Gather", 2, [](Call& call) {
    return along_axis(call, [](Value x, Value at, int axis) { return gather(x, at, axis); });
  });
  table.add("GatherElements", 2, [](Call& call) { return along_axis(call, gather_elements); });
  table.add("GatherND", 2, at_coordinates);
  table.add("OneHot", 3, one_hot);
  table.add("ReverseSequence", 2, reverse_sequence);
  table.add("Trilu", 2, triangle);
}

}  // namespace twite::onnx
