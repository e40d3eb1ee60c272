#include "formats/onnx/write/writer.h"

#include <algorithm>

#include "formats/compact.h"
#include "formats/decompose.h"
#include "ops/quantized.h"

namespace twite::onnx {
namespace {

using enum DType;

constexpr int64_t kMinPacked = 64;  // Fewer weights than this may be small by chance.

// The element that has the same real numbers between layers.
Element between_layers(const Element& element) {
  if (element.dtype() != kI8 || element.per_axis()) return element;
  return {kU8, element.scale(), element.zero_point() + 128};
}

Constant::Ptr derived(const Op& op, const Constant::Ptr& operand) {
  return Constant::derive(op, {operand}, op.infer({&operand->type(), 1}))[0];
}

bool is_symmetric(const Element& element) {
  const Quantization* q = element.quantization();
  return !q || std::count(q->zero_points.begin(), q->zero_points.end(), 0) == std::ssize(q->scales);
}

bool fits_four_bits(const Constant& constant) {
  const Type& type = constant.type();
  if (type.dtype() != kI8 || type.elements() < kMinPacked || !is_symmetric(type.element)) {
    return false;
  }
  const Tensor tensor = constant.load();
  const std::span<const int8_t> numbers = tensor.as<int8_t>();
  return std::all_of(numbers.begin(), numbers.end(), [](int8_t n) { return n >= -8 && n <= 7; });
}

template <class T>
Tensor parameters(DType dtype, const std::vector<T>& numbers) {
  const Shape shape = numbers.size() == 1 ? Shape() : Shape{std::ssize(numbers)};
  return Tensor::from_reals({dtype, shape}, std::vector<double>(numbers.begin(), numbers.end()));
}

std::vector<Setting> axis_of(const Element& element) {
  if (!element.per_axis()) return {};
  return {{"axis", element.quantization()->axis}};
}

}  // namespace

Type ChannelsFirst::infer(Types in) const {
  std::vector<Type> types(in.begin(), in.end());
  types[0].shape = channels_last(in[0].shape);
  Type result = op.infer(types)[0];
  result.shape.insert(1, result.shape.back());
  result.shape.erase(result.rank() - 1);
  return result;
}

DType arithmetic_type(Value x) {
  if (x.element().is_quantized()) return kF32;
  return !is_float(x.dtype()) && size_of(x.dtype()) < 4 ? kI32 : x.dtype();
}

void Writer::write(const Node& node) {
  if (write_elementwise(*this, node) || write_layer(*this, node) || write_movement(*this, node)) {
    return;
  }
  const std::vector<Value> results = decompose(node.op(), node.operands());
  if (results.empty()) unsupported("ONNX has no operator for {}", node.op().name());
  for (size_t i = 0; i < results.size(); ++i) set_same(node.result(i), results[i]);
}

Value Writer::written(Value x) {
  if (x.constant()) return x;
  if (!forms_.contains(x.id())) write(*x.producer());
  const Value same = forms_.at(x.id()).same;
  return same ? same : x;
}

// With "x64quantprecision", ONNX Runtime refuses a file whose int8 weights share zero points.
Name Writer::zero_points(const Element& element) {
  const Quantization* q = element.quantization();
  if (q == nullptr) return {};
  const Tensor points = parameters(element.dtype(), q->zero_points);
  return element.dtype() == kI8 ? unshared_constant(points) : constant(points);
}

Name Writer::convert(std::string_view type, Name x, const Element& element) {
  const size_t size = size_of(element.dtype());
  if (size > 2 && (type == "QuantizeLinear" || element.dtype() != kI32 || !is_symmetric(element))) {
    unsupported("{} cannot take {} elements", type, element);
  }
  if (size == 2) need_opset(21);
  const Name scales = constant(parameters(kF32, element.quantization()->scales));
  return node(type, {x, scales, zero_points(element)}, axis_of(element));
}

Name Writer::round_trip(Name real, const Element& element) {
  return convert("DequantizeLinear", convert("QuantizeLinear", real, element), element);
}

Name Writer::dequantized(const Constant::Ptr& data, bool may_pack) {
  const Element& element = data->type().element;
  if (!may_pack || !fits_four_bits(*data)) {
    return convert("DequantizeLinear", constant(data), element);
  }
  const Name scales = constant(parameters(kF32, element.quantization()->scales));
  return node("DequantizeLinear", {four_bit_constant(data), scales}, axis_of(element));
}

Name Writer::stored_constant(const Constant::Ptr& data) {
  const Constant::Ptr compact = compact_form(*data);
  if (!compact) return constant(data);
  return compact->type().dtype() == kF16 ? cast(constant(compact), kF32)
                                         : dequantized(compact, true);
}

Name Writer::stored(Value x) {
  if (!x) return {};
  x = written(x);
  Forms& forms = forms_[x.id()];
  if (!forms.stored) {
    forms.stored = x.constant() ? stored_constant(x.constant())
                                : convert("QuantizeLinear", forms.real, x.element());
  }
  return forms.stored;
}

Name Writer::real(Value x) {
  if (is_float(x.dtype())) return stored(x);
  if (!x.element().is_quantized()) return cast(stored(x), kF32);
  x = written(x);
  const Element element = between_layers(x.element());
  const bool changes_sign = element != x.element();
  if (x.constant()) {
    if (!changes_sign) return weights(x);
    const Constant::Ptr unscaled = derived(ops::Bitcast{{kI8, 1, 0}}, x.constant());
    const Constant::Ptr shifted = derived(ops::Quantize{{kU8, 1, 128}}, unscaled);
    return convert("DequantizeLinear", constant(shifted), element);
  }
  Forms& forms = forms_[x.id()];
  if (!forms.real) {
    forms.real = convert("DequantizeLinear", forms.stored, x.element());
    if (changes_sign) forms.real = round_trip(forms.real, element);
  }
  return forms.real;
}

Name Writer::weights(Value x) {
  return x.constant() && x.element().is_quantized() ? dequantized(x.constant(), false) : real(x);
}

Name Writer::number(Value x) {
  if (x.element().is_quantized()) return real(x);
  return arithmetic_type(x) == x.dtype() ? stored(x) : cast(stored(x), arithmetic_type(x));
}

Name Writer::table(Value x) {
  if (!x.constant() || !fits_four_bits(*x.constant())) return moved(x);
  return x.element().is_quantized() ? dequantized(x.constant(), true)
                                    : cast(four_bit_constant(x.constant()), kI8);
}

void Writer::set_moved(Value y, Name tensor) {
  if (!y.element().is_quantized()) return set_stored(y, tensor);
  const Element element = between_layers(y.element());
  const Name bytes = convert("QuantizeLinear", tensor, element);
  forms_[y.id()] = {element == y.element() ? bytes : Name(),
                    convert("DequantizeLinear", bytes, element)};
}

void Writer::set_number(Value y, Name tensor, const Clamp& clamp) {
  const DType dtype = arithmetic_type(y);
  if (!y.element().is_quantized()) {
    tensor = clamped(tensor, dtype, clamp);
    return set_stored(y, dtype == y.dtype() ? tensor : cast(tensor, y.dtype()));
  }
  // Most clamps are no tighter than the type. Any other comes after the rounding, where it has the
  // same effect and does not keep a runtime from fusing the operator.
  const Quantizer tight(y.element(), clamp);
  const Quantizer loose(y.element());
  if (tight.min != loose.min || tight.max != loose.max) {
    tensor = clamped(round_trip(tensor, between_layers(y.element())), dtype, clamp);
  }
  set_moved(y, tensor);
}

Name Writer::clamped(Name x, DType dtype, const Clamp& clamp) {
  if (clamp == Clamp()) return x;
  if (clamp == Clamp::relu() && is_float(dtype)) return node("Relu", {x});
  const auto limit = [&](float number, float none) {
    return number == none ? Name() : scalar(dtype, number);
  };
  return node("Clip", {x, limit(clamp.min, -Clamp::kInfinity), limit(clamp.max, Clamp::kInfinity)});
}

}  // namespace twite::onnx
