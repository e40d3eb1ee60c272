// Operators that rearrange elements.
#include <algorithm>
#include <numeric>

#include "formats/tflite/write/compact.h"
#include "formats/tflite/write/form.h"

namespace twite::tflite::writer {
namespace {

using Mode = ops::Pad::Mode;

constexpr unsigned kNumbers = kFloat | kInts | kBytes | kShorts | kQuantized;
constexpr int kMaxAxes = 5;  // Of the kernels that slice, pad and transpose.

// On five axes, onert joins nothing, and slices wrongly with no error.
int max_axes(const Step& in) { return in.is_circle() ? kMaxAxes - 1 : kMaxAxes; }

// Moves elements that a kernel lacks as others: as integers of their size, or bools as int32.
Value disguised(const Step& in, size_t count) {
  const size_t size = size_of(in[0].dtype());
  const DType dtype = size == 1   ? DType::kI8
                      : size == 2 ? DType::kI16
                      : size == 4 ? DType::kI32
                                  : DType::kI64;
  if (in[0].element() == dtype || in[0].dtype() == DType::kBool) return in.widened();
  std::vector<Value> operands = in.node.operands();
  for (size_t i = 0; i < count; ++i) operands[i] = bitcast(operands[i], dtype);
  return bitcast(in.again(std::move(operands)), in.output());
}

Value gather_at(Value x, int axis, std::span<const int64_t> positions) {
  return emit(ops::Gather{axis}, {x, int32s(x, positions, {std::ssize(positions)})});
}

Value reshape_to(const ops::Reshape& /*op*/, const Step& in) {
  const Builtin* maker = builtin_behind(in[0]);
  const Value x = maker && maker->code == Code::RESHAPE ? in[0].producer()->operand(0) : in[0];
  return x.type() == in.type() ? x : in.as(Code::RESHAPE, {x, int32s(x, in.type().shape)});
}

Value transpose_axes(const ops::Transpose& op, const Step& in) {
  if (!in.takes(kNumbers | kBools)) return disguised(in, 1);
  const Shape& shape = in[0].shape();
  const int rank = shape.size();
  if (rank == 0) return in[0];
  if (rank <= kMaxAxes) {
    const Value order = int32s(in[0], op.order);
    if (!in.is_circle() || !in.takes(kQInt8)) {
      return in.as(Code::TRANSPOSE, {in[0], order}, {}, rank > 4 ? 4 : 1);
    }
    const Element bytes = twin(in.output());  // onert transposes no int8.
    const Value x = quantize(in[0], bytes);
    return quantize(builtin(Code::TRANSPOSE, {x, order}, in.type().with_element(bytes)),
                    in.output());
  }
  // An axis of size 1, or one that stays behind its neighbour, need not be counted.
  for (int i = 0; i < rank; ++i) {
    const auto axis = static_cast<int>(op.order[i]);
    if (shape[axis] != 1 && (i == 0 || op.order[i - 1] != axis - 1)) continue;
    Shape fewer = shape[axis] == 1 ? shape : shape.with(axis - 1, shape[axis - 1] * shape[axis]);
    Dims order = op.order;
    fewer.erase(axis);
    order.erase(i);
    for (int64_t& other : order) other -= other > axis ? 1 : 0;
    return reshape(transpose(reshape(in[0], fewer), order), in.type().shape);
  }
  // Otherwise a first step, which has few axes in that sense, makes two of them neighbours.
  Dims first = Dims::range(0, rank);
  first.erase(static_cast<int>(op.order[1]));
  first.insert(static_cast<int>(op.order[0] + (op.order[0] < op.order[1] ? 1 : 0)), op.order[1]);
  return transpose(transpose(in[0], first), inverse_permutation(first).picked(op.order));
}

Value slice_axes(const ops::Slice& op, const Step& in) {
  if (!in.takes(kNumbers | kBools)) return disguised(in, 1);
  Value x = in[0];
  if (x.rank() == 0) return x;
  if (x.rank() > max_axes(in)) {
    for (int axis = 0; axis < op.sizes.size(); ++axis) {
      if (op.sizes[axis] == x.dim(axis) && op.steps[axis] == 1) continue;
      const Value lines = reshape(x, around(x.shape(), axis));
      x = reshape(slice(lines, 1, op.starts[axis], op.sizes[axis], op.steps[axis]),
                  x.shape().with(axis, op.sizes[axis]));
    }
    return x;
  }
  const bool has_five = x.rank() > 4;
  if (op.steps == Dims::filled(x.rank(), 1)) {
    return in.as(Code::SLICE, {x, int32s(x, op.starts), int32s(x, op.sizes)}, {}, has_five ? 5 : 1);
  }
  Dims ends, steps;
  uint32_t to_the_start = 0;  // An end of -1 would count from the back.
  for (int axis = 0; axis < x.rank(); ++axis) {
    steps.push_back(op.sizes[axis] == 1 ? 1 : op.steps[axis]);
    ends.push_back(op.starts[axis] + (op.sizes[axis] - 1) * steps[axis] +
                   (steps[axis] > 0 ? 1 : -1));
    if (ends[axis] < 0) to_the_start |= 1U << axis;
  }
  const auto mask = static_cast<int>(to_the_start);
  return in.as(Code::STRIDED_SLICE, {x, int32s(x, op.starts), int32s(x, ends), int32s(x, steps)},
               options(schema::CreateStridedSliceOptions, 0, mask, 0, 0, 0, false),
               has_five ? 4 : 1);
}

Value broadcast_to(const ops::Broadcast& op, const Step& in) {
  constexpr int kMaxRank = 8;
  if (in[0].type().elements() == in.type().elements()) return reshape(in[0], op.shape);
  if (op.shape.size() <= kMaxRank) {
    return in.as(Code::BROADCAST_TO, {in[0], int32s(in[0], op.shape)}, {}, 2);
  }
  Value x = unsqueeze(in[0], Dims::range(0, op.shape.size() - in[0].rank()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Shape grown = x.shape().with(axis, op.shape[axis]);
    x = reshape(broadcast(reshape(x, around(x.shape(), axis)), around(grown, axis)), grown);
  }
  return x;
}

Value concatenation(const ops::Concat& op, const Step& in) {
  std::vector<Value> parts = in.node.operands();
  if (!in.takes(kNumbers | kBools)) return disguised(in, parts.size());
  std::erase_if(parts, [](Value part) { return part.type().elements() == 0; });
  if (parts.size() == 1) return parts[0];
  if (in.is_circle() && parts[0].rank() > max_axes(in)) {
    for (Value& part : parts) part = reshape(part, around(part.shape(), op.axis));
    return reshape(concat(parts, 1), in.type().shape);
  }
  return in.as(Code::CONCATENATION, parts,
               options(schema::CreateConcatenationOptions, op.axis, Activation::NONE));
}

// Where along an axis each element of the padded result comes from.
std::vector<int64_t> padded_positions(const ops::Pad& op, int axis, int64_t size) {
  std::vector<int64_t> positions(size);
  std::iota(positions.begin(), positions.end(), 0);
  const Tensor line = Tensor::from_integers({DType::kI64, {size}}, positions);
  const ConstView view = line;
  return to_integers(
      compute(ops::Pad{{op.before[axis]}, {op.after[axis]}, op.mode}, {&view, 1})[0]);
}

Value pad_axes(const ops::Pad& op, const Step& in) {
  if (!in.takes(kNumbers)) {
    if (in[1] || !in[0].element().is_quantized()) return disguised(in, in.node.operands().size());
    return in.again({in[0], scalar_like(in[0], 0)});  // A zero must survive its disguise.
  }
  Value x = in[0];
  if (x.type() == in.type()) return x;
  std::vector<int64_t> margins;
  bool mirrors = op.mode == Mode::kReflect || op.mode == Mode::kSymmetric;
  for (int axis = 0; axis < x.rank(); ++axis) {
    margins.insert(margins.end(), {op.before[axis], op.after[axis]});
    mirrors &= std::max(op.before[axis], op.after[axis]) < x.dim(axis);
  }
  const Value table = int32s(x, margins, {x.rank(), 2});
  if (mirrors && x.rank() <= max_axes(in)) {
    using enum schema::MirrorPadMode;
    const auto mode = op.mode == Mode::kReflect ? REFLECT : SYMMETRIC;
    return in.as(Code::MIRROR_PAD, {x, table}, options(schema::CreateMirrorPadOptions, mode));
  }
  if (op.mode == Mode::kConstant && x.rank() <= max_axes(in)) {
    const int version = x.rank() > 4 ? 4 : 1;
    if (!in[1] || (in[1].constant() && known_real(in[1]) == 0)) {
      return in.as(Code::PAD, {x, table}, {}, version);
    }
    return in.as(Code::PADV2, {x, table, reshape(in[1], {})}, {}, version);
  }
  for (int axis = 0; axis < op.before.size(); ++axis) {
    if (op.before[axis] == 0 && op.after[axis] == 0) continue;
    x = op.mode != Mode::kConstant
            ? gather_at(x, axis, padded_positions(op, axis, x.dim(axis)))
            : reshape(pad(reshape(x, around(x.shape(), axis)), {0, op.before[axis], 0},
                          {0, op.after[axis], 0}, op.mode, in[1]),
                      x.shape().with(axis, in.type().shape[axis]));
  }
  return x;
}

// The kernels take no index that counts from the end.
Value from_the_start(Value indices, int64_t size) {
  if (!is_among(indices.element(), kInts)) indices = cast(indices, DType::kI64);
  const Value wraps = compare(ops::Compare::Relation::kLess, indices, scalar_like(indices, 0));
  return indices + cast(wraps, indices.dtype()) * static_cast<double>(size);
}

// Dequantizes only the rows that are read. Null unless the table suits that.
Value embedding_lookup(const ops::Gather& op, const Step& in, Value indices) {
  const Constant::Ptr table = storable_form(in[0]);
  if (table == nullptr || table->type().dtype() != DType::kI8 || op.axis != 0 ||
      in[0].rank() != 2 || in[0].dim(1) % 2 != 0) {
    return {};
  }
  const Quantization& q = *table->type().element.quantization();
  if (q.axis != 0 || q.zero_points != std::vector<int32_t>(q.scales.size())) return {};
  const Value rows = cast(reshape(indices, {-1}), DType::kI32);
  const Builtin lookup{Code::EMBEDDING_LOOKUP, {{DType::kF32, {rows.dim(0), in[0].dim(1)}}}, {}, 4};
  return reshape(add_builtin(rows.graph(), lookup, {rows, add_compact(in.subgraph, table)})[0],
                 in.type().shape);
}

Value gather_along_axis(const ops::Gather& op, const Step& in) {
  if (!is_among(in[0].element(), kNumbers | kBools)) return disguised(in, 1);
  const Value indices = from_the_start(in[1], in[0].dim(op.axis));
  if (const Value rows = embedding_lookup(op, in, indices)) return rows;
  return in.as(Code::GATHER, {in[0], indices},
               options(schema::CreateGatherOptions, op.axis, op.batch_dims),
               op.batch_dims > 0 ? 5 : 1);
}

Value lookup(const ops::Lookup& /*op*/, const Step& in) {
  const auto first = static_cast<double>(lowest(in[0].dtype()));
  const Value numbers = cast(in[0], DType::kI32);
  return in.as(Code::GATHER, {in[1], first == 0 ? numbers : numbers - first},
               options(schema::CreateGatherOptions, 0, 0));
}

constexpr Form kForms[] = {
    Form::of<broadcast_to>(), Form::of<concatenation>(),  Form::of<gather_along_axis>(),
    Form::of<lookup>(),       Form::of<pad_axes>(),       Form::of<reshape_to>(),
    Form::of<slice_axes>(),   Form::of<transpose_axes>(),
};

}  // namespace

Family movement_family() { return kForms; }

}  // namespace twite::tflite::writer
