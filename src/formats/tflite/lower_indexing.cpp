// Operators that make shapes and positions, or that read at positions computed by the model.
#include <algorithm>
#include <cmath>

#include "formats/tflite/builders.h"

namespace twite::tflite {
namespace {

using enum ops::Compare::Relation;

Value integers(const Operation& op, const Dims& values) {
  const Type type{op.output().dtype(), {values.size()}};
  return op.graph.add_constant(Tensor::from_integers(type, {values.begin(), values.end()}));
}

Value broadcast_args(const Operation& op) {
  need({op[0], op[1]});
  return integers(op, broadcast_shapes(known_dims(op[0]), known_dims(op[1])));
}

Value zeros_like(const Operation& op) { return broadcast(scalar_like(op[0], 0), op[0].shape()); }

// (start, limit, step)
Value range(const Operation& op) {
  need({op[0], op[1], op[2]});
  const double quotient = (known_real(op[1]) - known_real(op[0])) / known_real(op[2]);
  const double count =
      std::ceil(op[0].dtype() == DType::kF32 ? static_cast<float>(quotient) : quotient);
  require(count >= 0 && count <= kMaxTensorBytes, "there is no range from {} to {} in steps of {}",
          known_real(op[0]), known_real(op[1]), known_real(op[2]));
  return cast(iota(op.graph, static_cast<int64_t>(count)), op[0].dtype()) * op[2] + op[0];
}

// (indices, depth, on, off)
Value one_hot(const Operation& op) {
  const int rank = op[0].rank() + 1;
  const int axis = normalize_axis(op.options<schema::OneHotOptions>().axis(), rank);
  const Value classes = cast(iota(op.graph, known_integer(op[1]), axis, rank), op[0].dtype());
  return select(compare(kEqual, unsqueeze(op[0], {axis}), classes), reshape(op.as_output(2), {}),
                reshape(op.as_output(3), {}));
}

Value gather_along_axis(const Operation& op) {
  const auto& options = op.options<schema::GatherOptions>();
  const int batch_dims = options.batch_dims() + (options.batch_dims() < 0 ? op[1].rank() : 0);
  return emit(ops::Gather{normalize_axis(options.axis(), op[0].rank()), batch_dims},
              {op[0], op[1]});
}

// (indices, table). Only the rows that are read get dequantized, each by its own scale.
Value embedding_lookup(const Operation& op) {
  const Element& element = op[1].element();
  const auto rows_of = [&](Value table) { return gather(table, op[0]); };
  if (!element.is_quantized() || !is_float(op.output().dtype())) return rows_of(op[1]);

  const Quantization& quantization = *element.quantization();
  if (quantization.axis != 0) unsupported("a table quantized along axis {}", quantization.axis);
  const std::vector<double> scales(quantization.scales.begin(), quantization.scales.end());
  const Type type{DType::kF32, Dims::filled(op[1].rank(), 1).with(0, std::ssize(scales))};
  const Value scale = op.graph.add_constant(Tensor::from_reals(type, scales));
  // Tables are symmetric and signed, whichever 8-bit type they claim.
  const Value stored = bitcast(op[1], element.dtype() == DType::kU8 ? DType::kI8 : element.dtype());
  return cast(rows_of(stored), DType::kF32) * (element.per_axis() ? rows_of(scale) : scale);
}

// (x, lengths)
Value reverse_sequence(const Operation& op) {
  const auto& options = op.options<schema::ReverseSequenceOptions>();
  Dims order{options.batch_dim(), options.seq_dim()};
  for (int axis = 0; axis < op[0].rank(); ++axis) {
    if (!order.contains(axis)) order.push_back(axis);
  }
  return transpose(reverse_sequences(transpose(op[0], order), op[1]), inverse_permutation(order));
}

// (x, update, starts). The starts are moved as far as it takes for the update to fit.
Value dynamic_update_slice(const Operation& op) {
  const int rank = op[0].rank();
  require(op[1].rank() == rank && op[2].shape() == Shape{rank}, "cannot update {} with {} at {}",
          op[0].shape(), op[1].shape(), op[2].shape());
  if (op[1].type().elements() == 0) return op[0];
  Value update = op.as_output(1);
  Value inside;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = op[0].dim(axis);
    const int64_t slack = size - op[1].dim(axis);
    require(slack >= 0, "the update {} is larger than {}", op[1].shape(), op[0].shape());
    if (slack == 0) continue;
    const Value wanted =
        cast(iota(op.graph, size), op[2].dtype()) - within(slice(op[2], 0, axis, 1), slack);
    const Value sources = within(wanted, op[1].dim(axis) - 1);
    const Value hit =
        reshape(compare(kEqual, wanted, sources), Dims::filled(rank, 1).with(axis, size));
    update = gather(update, sources, axis);
    inside = inside ? binary(ops::Binary::Function::kAnd, inside, hit) : hit;
  }
  return inside ? select(inside, update, op.as_output(0)) : update;
}

// Row i of the result has diagonal[i] in column i, and `rest` elsewhere.
Value with_diagonal(Value diagonal, int64_t columns, Value rest) {
  Graph& graph = diagonal.graph();
  const Value on_diagonal =
      compare(kEqual, iota(graph, diagonal.dim(-1), 0, 2), iota(graph, columns, 1, 2));
  return select(on_diagonal, unsqueeze(diagonal, {-1}), rest);
}

Value matrix_diag(const Operation& op) {
  return with_diagonal(op[0], op[0].dim(-1), scalar_like(op[0], 0));
}

// (matrices, diagonals)
Value matrix_set_diag(const Operation& op) {
  const int64_t rows = op[0].dim(-2);
  require(op[1].dim(-1) == std::min(rows, op[0].dim(-1)), "{} is not the diagonal of {}",
          op[1].shape(), op[0].shape());
  const Dims none = Dims::filled(op[1].rank(), 0);
  const Value diagonal =
      pad(op.as_output(1), none, none.with(none.size() - 1, rows - op[1].dim(-1)));
  return with_diagonal(diagonal, op[0].dim(-1), op.as_output(0));
}

constexpr Lowering kLowerings[] = {
    {Code::BROADCAST_ARGS, broadcast_args},
    {Code::DYNAMIC_UPDATE_SLICE, dynamic_update_slice},
    {Code::EMBEDDING_LOOKUP, embedding_lookup},
    {Code::FILL, [](const Operation& op) { return broadcast(op[1], known_dims(op[0])); }},
    {Code::GATHER, gather_along_axis},
    {Code::GATHER_ND, [](const Operation& op) { return gather_nd(op[0], op[1]); }},
    {Code::MATRIX_DIAG, matrix_diag},
    {Code::MATRIX_SET_DIAG, matrix_set_diag},
    {Code::ONE_HOT, one_hot},
    {Code::RANGE, range},
    {Code::RANK, [](const Operation& op) { return reshape(integers(op, {op[0].rank()}), {}); }},
    {Code::REVERSE_SEQUENCE, reverse_sequence},
    {Code::SHAPE, [](const Operation& op) { return integers(op, op[0].shape()); }},
    {Code::ZEROS_LIKE, zeros_like},
};

}  // namespace

Family indexing_family() { return kLowerings; }

}  // namespace twite::tflite
