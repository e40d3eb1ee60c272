// Reductions and softmax.
#include "formats/tflite/write/form.h"

namespace twite::tflite::writer {
namespace {

using enum ops::Reduce::Function;

Value reduction(const ops::Reduce& op, const Step& in) {
  constexpr Code kCodes[] = {Code::SUM, Code::MEAN, Code::REDUCE_PROD, Code::REDUCE_MIN,
                             Code::REDUCE_MAX};
  if (op.axes.empty()) return convert(in[0], in.output());
  const bool picks = op.function == kMin || op.function == kMax;
  if (picks && in[0].element() != in.output()) {
    return quantize(reduce(op.function, in[0], op.axes), in.output());
  }
  const unsigned quantized = op.function == kProduct ? Kinds{} : kQuantized;
  if (!in.keeps_among(kFloat | kInts | quantized | (picks ? kBools | kBytes : 0))) {
    return in.widened();
  }
  const Code code = !in.takes(kBools)     ? kCodes[static_cast<size_t>(op.function)]
                    : op.function == kMin ? Code::REDUCE_ALL
                                          : Code::REDUCE_ANY;
  return in.as(code, {in[0], int32s(in[0], op.axes)}, options(schema::CreateReducerOptions, true));
}

Value arg_reduction(const ops::ArgReduce& op, const Step& in) {
  const int64_t length = in[0].dim(op.axis);
  ops::ArgReduce simpler = op;
  if (op.last_of_ties) {
    simpler.last_of_ties = false;
    const auto last = static_cast<double>(length - 1);
    return last - emit(simpler, {slice(in[0], op.axis, length - 1, length, -1)});
  }
  if (!is_among(op.dtype, kInts)) {
    simpler.dtype = DType::kI32;
    return cast(emit(simpler, {in[0]}), op.dtype);
  }
  if (in.takes(kInt64)) {
    const Value best = reduce(op.largest ? kMax : kMin, in[0], {op.axis});
    simpler.largest = true;
    return emit(simpler, {compare(ops::Compare::Relation::kEqual, in[0], best)});
  }
  if (!in.takes(kFloat | kInt32 | kBytes | kQBytes)) return in.widened();
  Type found = in.type();
  found.shape.erase(op.axis);
  const schema::TensorType type = tensor_type(op.dtype);
  const std::vector operands{in[0], int32s(in[0], {op.axis})};
  return reshape(
      op.largest
          ? builtin(Code::ARG_MAX, operands, found, options(schema::CreateArgMaxOptions, type))
          : builtin(Code::ARG_MIN, operands, found, options(schema::CreateArgMinOptions, type)),
      in.type().shape);
}

Value softmax(const ops::Softmax& op, const Step& in) {
  const int last = in[0].rank() - 1;
  if (op.axis != last) {
    ops::Softmax moved = op;
    moved.axis = last;
    return move_axis(emit(moved, {move_axis(in[0], op.axis, last)}), last, op.axis);
  }
  const bool has_kernel =
      op.log ? in.takes(kFloat) : in.keeps_among(kFloat | kQuantized) && spans(in.output(), 0, 1);
  if (!has_kernel) return in.widened();
  if (op.beta != 1 && (op.log || op.beta <= 0)) {
    if (!in.takes(kFloat)) return in.widened();
    return emit(ops::Softmax{last, 1, op.log}, {in[0] * op.beta});
  }
  return op.log ? in.as(Code::LOG_SOFTMAX, {in[0]})
                : in.as(Code::SOFTMAX, {in[0]}, options(schema::CreateSoftmaxOptions, op.beta));
}

constexpr Form kForms[] = {Form::of<arg_reduction>(), Form::of<reduction>(), Form::of<softmax>()};

}  // namespace

Family reduction_family() { return kForms; }

}  // namespace twite::tflite::writer
