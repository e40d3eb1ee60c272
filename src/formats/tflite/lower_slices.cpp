// Slices. Where a run decides only the start, it is a gather, so that one plan serves every start.
#include <bit>

#include "formats/tflite/builders.h"
#include "ops/rearrange.h"

namespace twite::tflite {
namespace {

// One entry of a vector, as [1]. Converters pack a computed index with constants, and those stay
// constant here.
Value entry(Value vector, int64_t index) {
  const Node* maker = vector.producer();
  if (!vector.constant() && maker != nullptr && maker->as<ops::Concat>() != nullptr) {
    for (const Value part : maker->operands()) {
      if (index < part.dim(0)) return slice(part, 0, index, 1);
      index -= part.dim(0);
    }
  }
  return slice(vector, 0, index, 1);
}

// (x, starts, sizes). A size of -1 takes the rest.
Value slice_by_size(const Operation& op) {
  const Dims sizes = known_dims(op[2]);
  require(sizes.size() == op[0].rank() && op[1].shape() == Shape{sizes.size()},
          "cannot take {} from {} with starts of {}", sizes, op[0].shape(), op[1].shape());
  Value x = op[0];
  ops::Slice slice = ops::Slice::whole(x.shape());
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const Value start = entry(op[1], axis);
    if (start.constant() || sizes[axis] == -1) {
      if (!start.constant()) need({op[1]});
      slice.starts[axis] = known_integer(start);
      require(slice.starts[axis] >= 0, "the start {} is negative", slice.starts[axis]);
      slice.sizes[axis] = sizes[axis] == -1 ? x.dim(axis) - slice.starts[axis] : sizes[axis];
      continue;
    }
    // A negative start is an error, so it is moved to where Gather no longer wraps it around.
    const Value first = cast(start, DType::kI64);
    const Value is_negative = compare(ops::Compare::Relation::kLess, first, 0);
    const Value checked = select(is_negative, first - static_cast<double>(x.dim(axis)), first);
    x = gather(x, checked + iota(op.graph, sizes[axis]), axis);
    slice.sizes[axis] = sizes[axis];
  }
  return emit(slice, {x});
}

// NumPy's indexing: each entry is a range, an index, a new axis or an ellipsis.
Value strided_slice(const Operation& op) {
  const auto& options = op.options<schema::StridedSliceOptions>();
  const Dims steps = known_dims(op[3]);
  require(
      op[1].shape() == Shape{steps.size()} && op[2].shape() == op[1].shape() && !steps.contains(0),
      "cannot slice between bounds of {} and {} in steps of {}", op[1].shape(), op[2].shape(),
      steps);
  const auto bound = [&](size_t operand, int index) {
    const Value value = entry(op[operand], index);
    if (!value.constant()) need({op[1], op[2]});
    return known_integer(value);
  };
  const uint32_t entries = (1U << steps.size()) - 1;
  const uint32_t ellipses = entries & options.ellipsis_mask();
  const int indexed = std::popcount(entries & ~ellipses & ~options.new_axis_mask());
  const Shape& input = op[0].shape();
  require(std::popcount(ellipses) <= 1 && indexed <= input.size(), "too many indices for {}",
          input);

  Value x = op[0];
  ops::Slice slice = ops::Slice::whole(input);
  Shape shape;
  int axis = 0;
  for (int i = 0; i < steps.size(); ++i) {
    const auto in = [i](uint32_t mask) { return (mask >> i & 1) != 0; };
    if (in(ellipses)) {
      for (int rest = input.size() - indexed; rest > 0; --rest) shape.push_back(input[axis++]);
      continue;
    }
    if (in(options.new_axis_mask())) {
      shape.push_back(1);
      continue;
    }
    const Value index = entry(op[1], i);
    if (in(options.shrink_axis_mask()) && !in(options.begin_mask()) && !index.constant()) {
      x = gather(x, index, axis);
      slice.sizes[axis++] = 1;
      continue;
    }
    const bool forward = steps[i] > 0;
    const int64_t start = in(options.begin_mask()) ? (forward ? 0 : -1) : bound(1, i);
    const int64_t begin = slice_bound(start, input[axis], steps[i]);
    if (in(options.shrink_axis_mask())) {
      slice.starts[axis] = begin;
      slice.sizes[axis++] = 1;
      continue;
    }
    const int64_t end = in(options.end_mask())
                            ? (forward ? INT64_MAX : INT64_MIN)
                            : checked_add(bound(2, i), options.offset() ? begin : 0);
    narrow(slice, axis, start, end, steps[i]);
    shape.push_back(slice.sizes[axis++]);
  }
  return reshape(emit(slice, {x}), shape.joined(input.slice(axis)));
}

constexpr Lowering kLowerings[] = {
    {Code::SLICE, slice_by_size},
    {Code::STRIDED_SLICE, strided_slice},
};

}  // namespace

Family slice_family() { return kLowerings; }

}  // namespace twite::tflite
