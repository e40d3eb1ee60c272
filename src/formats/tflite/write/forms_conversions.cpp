// Changes of element type.
#include "formats/tflite/write/form.h"

namespace twite::tflite::writer {
namespace {

// Between int8 and uint8, with the same real values.
bool only_changes_sign(const Element& from, const Element& to) {
  return is_among(from, kQBytes) && twin(from) == to;
}

// The input of the QUANTIZE that made `x`, or null.
Value before_quantize(Value x) {
  const Builtin* maker = builtin_behind(x);
  return maker && maker->code == Code::QUANTIZE ? x.producer()->operand(0) : Value();
}

Value cast_to(const ops::Cast& op, const Step& in) {
  if (in[0].dtype() == op.dtype) return bitcast(in[0], op.dtype);
  if (in[0].dtype() == DType::kU64 || op.dtype == DType::kU64) {
    if (is_float(in[0].dtype()) || is_float(op.dtype)) {
      unsupported("the format cannot cast {} to {}", in[0].dtype(), op.dtype);
    }
    return op.dtype == DType::kU64 ? bitcast(cast(in[0], DType::kI64), op.dtype)
                                   : cast(bitcast(in[0], DType::kI64), op.dtype);
  }
  Value x = in[0];
  if (is_float(x.dtype()) && is_integer(op.dtype) && size_of(op.dtype) < 4) {
    x = clamp(x, {static_cast<float>(lowest(op.dtype)), static_cast<float>(highest(op.dtype))});
  }
  return in.as(Code::CAST, {x},
               options(schema::CreateCastOptions, tensor_type(x.dtype()), tensor_type(op.dtype)));
}

Value quantize_to(const ops::Quantize& op, const Step& in) {
  const Element& from = in[0].element();
  if (from == op.output) return in[0];
  if (const Value earlier = before_quantize(in[0])) {
    if (only_changes_sign(earlier.element(), from) || only_changes_sign(from, op.output)) {
      return quantize(earlier, op.output);
    }
  }
  for (const Use& use : in[0].uses()) {  // An earlier layer may have needed the same.
    if (!use.user || use.user->results().empty()) continue;
    const Value other = use.user->result();
    if (before_quantize(other) && other.element() == op.output) return other;
  }
  if (!is_among(from, kFloat | kQuantized)) {
    return quantize(convert(in[0], DType::kF32), op.output);
  }
  if (in.is_circle() && from == DType::kF32 && is_among(op.output, kQInt8)) {
    // From floats, onert gives uint8 whatever the type of the result.
    const Type bytes = in.type().with_element(twin(op.output));
    return in.as(Code::QUANTIZE, {builtin(Code::QUANTIZE, {in[0]}, bytes)});
  }
  if (is_among(op.output, kQuantized)) {
    const bool has_kernel = from.dtype() == DType::kF32 || from.dtype() == DType::kI8 ||
                            op.output.dtype() == DType::kI8 || from.dtype() == op.output.dtype();
    return has_kernel ? in.as(Code::QUANTIZE, {in[0]}) : quantize(dequantize(in[0]), op.output);
  }
  const Quantization& q = *op.output.quantization();
  const Value steps = dequantize(in[0]) / along_axis(in[0], op.output, q.scales);
  const Value stored =
      unary(ops::Unary::Function::kRound, steps) + along_axis(in[0], op.output, q.zero_points);
  return bitcast(cast(stored, op.output.dtype()), op.output);
}

Value dequantize_to_float(const ops::Dequantize& /*op*/, const Step& in) {
  const Element& from = in[0].element();
  const Value earlier = before_quantize(in[0]);
  if (earlier && only_changes_sign(earlier.element(), from)) return dequantize(earlier);
  if (is_among(from, kQuantized)) return in.as(Code::DEQUANTIZE, {in[0]});
  const Quantization& q = *from.quantization();
  return (cast(in[0], DType::kF32) - along_axis(in[0], from, q.zero_points)) *
         along_axis(in[0], from, q.scales);
}

Value bitcast_to(const ops::Bitcast& /*op*/, const Step& in) {
  return in[0].type() == in.type() ? in[0] : in.as(Code::BITCAST, {in[0]});
}

constexpr Form kForms[] = {Form::of<bitcast_to>(), Form::of<cast_to>(),
                           Form::of<dequantize_to_float>(), Form::of<quantize_to>()};

}  // namespace

Family conversion_family() { return kForms; }

}  // namespace twite::tflite::writer
