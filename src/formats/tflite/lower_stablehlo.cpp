// The StableHLO operators that converters leave in a model, for want of a builtin to replace them.
#include <algorithm>
#include <utility>

#include "formats/tflite/builders.h"
#include "ops/layers/pooling.h"
#include "twite/window.h"

namespace twite::tflite {
namespace {

using Combine = ops::Scatter::Combine;
using Function = ops::Binary::Function;
using Reduction = ops::Reduce::Function;

// One way of merging elements, in the words of each operator that can do it.
struct Merge {
  Function pair;
  Reduction along_axis;
  Combine scattered;
};
constexpr Merge kAdd{Function::kAdd, Reduction::kSum, Combine::kAdd};
constexpr Merge kMul{Function::kMul, Reduction::kProduct, Combine::kMul};
constexpr Merge kMin{Function::kMin, Reduction::kMin, Combine::kMin};
constexpr Merge kMax{Function::kMax, Reduction::kMax, Combine::kMax};

// What a subgraph does with its two arguments, or null if it returns the second.
const Merge* merge_in(const Operation& op, int32_t subgraph) {
  const schema::SubGraph& body = at(op.file.model().subgraphs(), subgraph, "subgraph");
  const std::vector<int32_t> arguments = items(body.inputs());
  const auto operators = items(body.operators());
  if (arguments.size() == 2 && operators.empty() &&
      items(body.outputs()) == std::vector{arguments[1]}) {
    return nullptr;
  }
  if (operators.size() == 1 &&
      std::ranges::is_permutation(items(operators[0]->inputs()), arguments)) {
    const Code code = op.file.code_of(*operators[0]);
    using enum schema::BuiltinOperator;
    if (code == STABLEHLO_ADD || code == ADD) return &kAdd;
    if (code == STABLEHLO_MULTIPLY || code == MUL) return &kMul;
    if (code == STABLEHLO_MINIMUM || code == MINIMUM || code == LOGICAL_AND) return &kMin;
    if (code == STABLEHLO_MAXIMUM || code == MAXIMUM || code == LOGICAL_OR) return &kMax;
    const bool on_bools = op[0].dtype() == DType::kBool;
    if (on_bools && code == STABLEHLO_AND) return &kMin;
    if (on_bools && code == STABLEHLO_OR) return &kMax;
  }
  unsupported("its body is not one sum, product, minimum, maximum, or logical and or or");
}

// A list of sizes that may be absent, and then is `usual` for each axis.
Dims listed(const flatbuffers::Vector<int64_t>* vector, int count = 0, int64_t usual = 0) {
  const std::vector<int64_t> values = items(vector);
  return values.empty() ? Dims::filled(count, usual) : Dims(values);
}

// The numbers below `count` that are not in `axes`.
Dims other_axes(const Dims& axes, int count) {
  Dims others;
  for (int axis = 0; axis < count; ++axis) {
    if (!axes.contains(axis)) others.push_back(axis);
  }
  require(others.size() + axes.size() == count, "{} are not distinct axes out of {}", axes, count);
  return others;
}

// (x, fill)
Value pad_edges_and_interior(const Operation& op) {
  const auto& options = op.options<schema::StablehloPadOptions>();
  const int rank = op[0].rank();
  Dims dilations = listed(options.interior_padding(), rank);
  for (int64_t& gap : dilations) gap = checked_add(gap, 1);
  const Value fill = reshape(op.as_output(1), {});
  return pad(dilate(op.as_output(0), dilations, fill), listed(options.edge_padding_low(), rank),
             listed(options.edge_padding_high(), rank), ops::Pad::Mode::kConstant, fill);
}

// Merging is associative, so a window is reduced one axis at a time.
Value reduce_windows(const Merge& merge, Value x, Value initial, const Window& window) {
  require(window.size.size() == x.rank(), "the window {} does not suit {}", window.size, x.shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    x = windows(x, axis, window.size[axis], window.strides[axis], window.dilations[axis]);
    x = x.dim(axis + 1) == 1 ? squeeze(x, {axis + 1})
                             : reduce(merge.along_axis, x, {axis + 1}, false);
  }
  return binary(merge.pair, x, initial);
}

// (x, initial, size, strides, dilations)
Value reduce_window(const Operation& op) {
  constexpr Merge kByFunction[] = {kAdd, kMul, kMin, kMax, kMin, kMax};
  const auto function =
      static_cast<int>(op.options<schema::ReduceWindowOptions>().reduce_function());
  require(function >= 1 && function <= std::ssize(kByFunction), "reduction {} is unknown",
          function);
  need({op[2], op[3], op[4]});
  return reduce_windows(kByFunction[function - 1], stored_numbers(op[0]),
                        reshape(stored_numbers(op[1]), {}),
                        {known_dims(op[2]), known_dims(op[3]), known_dims(op[4])});
}

// (x, initial). The initial value also fills the padding and the gaps of a dilation.
Value padded_reduce_window(const Operation& op) {
  const auto& options = op.options<schema::StablehloReduceWindowOptions>();
  const Merge* merge = merge_in(op, options.body_subgraph_index());
  if (merge == nullptr) unsupported("its body merges nothing");
  const int rank = op[0].rank();
  const std::vector<int64_t> margins = items(options.padding());
  require(margins.empty() || std::ssize(margins) == 2 * rank, "its padding does not suit {}",
          op[0].shape());
  Dims before = Dims::filled(rank, 0);
  Dims after = before;
  for (int i = 0; i < std::ssize(margins); ++i) (i % 2 == 0 ? before : after)[i / 2] = margins[i];
  const Value initial = reshape(stored_numbers(op[1]), {});
  const Value spread =
      dilate(stored_numbers(op[0]), listed(options.base_dilations(), rank, 1), initial);
  return reduce_windows(
      *merge, pad(spread, before, after, ops::Pad::Mode::kConstant, initial), initial,
      {listed(options.window_dimensions()), listed(options.window_strides(), rank, 1),
       listed(options.window_dilations(), rank, 1)});
}

// A batch of windows into a tensor, each with its own start along some axes. The axes that the
// windows span whole are moved last, so that the tensor becomes rows which are copied as blocks.
class IndexedWindows {
 public:
  IndexedWindows(const Shape& shape, const Shape& size, Value indices, int64_t vector_axis,
                 const Dims& indexed_axes)
      : shape_(shape), size_(size), order_(indexed_axes), starts_(cast(indices, DType::kI64)) {
    starts_ = vector_axis == indices.rank() ? unsqueeze(starts_, {-1})
                                            : move_axis(starts_, vector_axis, -1);
    require(size.size() == shape.size() && std::ranges::equal(size, shape, std::less_equal()) &&
                starts_.dim(-1) == indexed_axes.size(),
            "windows of {} at indices {} do not suit {}", size, indices.shape(), shape);
    Dims whole;
    for (const int64_t axis : other_axes(indexed_axes, shape.size())) {
      (size[axis] == shape[axis] ? whole : order_).push_back(axis);
    }
    partial_ = order_.size();
    order_ = order_.joined(whole);
  }

  Shape batch() const { return starts_.shape().slice(0, starts_.rank() - 1); }

  Value to_rows(Value x) const {
    const Shape moved = shape_.picked(order_);
    return reshape(transpose(x, order_),
                   {moved.slice(0, partial_).product(), moved.slice(partial_).product()});
  }
  Value from_rows(Value rows) const {
    return transpose(reshape(rows, shape_.picked(order_)), inverse_permutation(order_));
  }

  // Between [batch..., size...] and the order of row_numbers().
  Value windows_to_rows(Value x) const {
    return transpose(reshape(x, Shape{batch().product()}.joined(size_)), batched_order());
  }
  Value windows_from_rows(Value rows) const {
    return transpose(reshape(rows, Shape{batch().product()}.joined(size_.picked(order_))),
                     inverse_permutation(batched_order()));
  }

  // The rows of every window, in one list. A window that sticks out is moved inside if
  // `moves_inside`, and otherwise has the row -1 for each part that is outside.
  Value row_numbers(bool moves_inside) const {
    const int64_t count = batch().product();
    const Shape column = Shape::filled(partial_ + 1, 1).with(0, count);
    const Value zero = scalar_like(starts_, 0);
    Value rows = broadcast(zero, column);
    Value is_inside = cast(zero + 1, DType::kBool);
    for (int i = 0; i < partial_; ++i) {
      const int64_t length = shape_[order_[i]];
      const int64_t size = size_[order_[i]];
      const Value start = i < starts_.dim(-1) ? reshape(slice(starts_, -1, i, 1), column) : zero;
      const Value wanted = (moves_inside ? within(start, length - size) : start) +
                           iota(rows.graph(), size, i + 1, partial_ + 1);
      rows = rows * static_cast<double>(length) + wanted;
      is_inside =
          binary(Function::kAnd, is_inside,
                 compare(ops::Compare::Relation::kEqual, wanted, within(wanted, length - 1)));
    }
    if (!moves_inside) rows = select(is_inside, rows, zero - 1);
    return reshape(rows, {rows.type().elements()});
  }

 private:
  Dims batched_order() const {
    Dims order{0};
    for (const int64_t axis : order_) order.push_back(axis + 1);
    return order;
  }

  Shape shape_;
  Shape size_;
  Dims order_;       // The indexed axes, the others that a window spans in part, then the rest.
  int partial_ = 0;  // How many are of the first two kinds.
  Value starts_;     // [batch..., indexed axes]
};

// (x, indices)
Value gather_windows(const Operation& op) {
  const auto& options = op.options<schema::StablehloGatherOptions>();
  const Shape size = listed(options.slice_sizes());
  const IndexedWindows windows(op[0].shape(), size, op[1], options.index_vector_dim(),
                               listed(options.start_index_map()));
  const Value rows = gather(windows.to_rows(op[0]), windows.row_numbers(true));
  const Shape kept = size.picked(other_axes(listed(options.collapsed_slice_dims()), size.size()));
  const Value y = reshape(windows.windows_from_rows(rows), windows.batch().joined(kept));
  const Dims offset_axes = listed(options.offset_dims());
  return transpose(y, inverse_permutation(other_axes(offset_axes, y.rank()).joined(offset_axes)));
}

// (x, indices, updates). What falls outside goes to an extra last row, which is dropped.
Value scatter_windows(const Operation& op) {
  const auto& options = op.options<schema::StablehloScatterOptions>();
  if (op.operands.size() != 3) unsupported("a scatter into several tensors is not supported");
  const Merge* merge = merge_in(op, options.update_computation_subgraph_index());
  const Dims window_axes = listed(options.update_window_dims());
  const Dims batch_axes = other_axes(window_axes, op[2].rank());
  Shape size = op[2].shape().picked(window_axes);
  for (const int64_t axis : listed(options.inserted_window_dims())) {
    size.insert(normalize_axis(axis, size.size() + 1), 1);
  }
  const IndexedWindows windows(op[0].shape(), size, op[1], options.index_vector_dim(),
                               listed(options.scatter_dims_to_operand_dims()));
  require(op[2].shape().picked(batch_axes) == windows.batch(),
          "the updates {} do not suit the indices {}", op[2].shape(), op[1].shape());

  const Value rows = pad(windows.to_rows(stored_numbers(op[0])), {0, 0}, {1, 0});
  const Value numbers = windows.row_numbers(false);
  const Value updates =
      windows.windows_to_rows(transpose(stored_numbers(op[2]), batch_axes.joined(window_axes)));
  const Value updated =
      emit(ops::Scatter{merge != nullptr ? merge->scattered : Combine::kReplace},
           {rows, unsqueeze(numbers, {1}), reshape(updates, {numbers.dim(0), rows.dim(1)})});
  return windows.from_rows(pad(updated, {0, 0}, {-1, 0}));
}

constexpr Lowering kLowerings[] = {
    {Code::REDUCE_WINDOW, reduce_window},
    {Code::STABLEHLO_GATHER, gather_windows},
    {Code::STABLEHLO_PAD, pad_edges_and_interior},
    {Code::STABLEHLO_REDUCE_WINDOW, padded_reduce_window},
    {Code::STABLEHLO_SCATTER, scatter_windows},
};

}  // namespace

Family stablehlo_family() { return kLowerings; }

}  // namespace twite::tflite
