#include "formats/tflite/write/form.h"

#include <algorithm>
#include <array>

#include "ops/quantized.h"

namespace twite::tflite::writer {
namespace {

auto families() {
  return std::array{control_family(),     search_family(),   signal_family(),  conversion_family(),
                    elementwise_family(), movement_family(), product_family(), reduction_family(),
                    unary_family(),       window_family()};
}

unsigned kind_of(const Element& element) {
  if (element.per_axis()) return 0;
  const bool plain = !element.is_quantized();
  switch (element.dtype()) {
      // clang-format off
    case DType::kF32: return kFloat;
    case DType::kBool: return kBools;
    case DType::kI8: return plain ? kBytes : kQInt8;
    case DType::kU8: return plain ? kBytes : kQUint8;
    case DType::kI16: return plain ? kShorts : element.zero_point() == 0 ? kQInt16 : Kinds{};
    case DType::kI32: return plain ? kInt32 : Kinds{};
    case DType::kI64: return plain ? kInt64 : Kinds{};
    default: return 0;
      // clang-format on
  }
}

// Whether it is uint8 only because an int8 kernel's result was turned back into that.
bool was_signed(Value x) {
  const Builtin* maker = builtin_behind(x);
  return maker && maker->code == Code::QUANTIZE && is_among(x.element(), kQUint8) &&
         x.producer()->operand(0).element() == twin(x.element());
}

// ONNX pairs uint8 values with int8 weights, which no kernel here does. Once a product has moved
// to int8, the operators after it follow, so that conversions remain only at the edges.
bool follows_into_int8(const Step& step) {
  const Op& op = step.node.op();
  const bool reads_reals = op.traits().moves_data || op.as<ops::Binary>() || op.as<ops::Unary>() ||
                           op.as<ops::MaxPool>() || op.as<ops::AveragePool>() ||
                           op.as<ops::Reduce>() || op.as<ops::Resize>() || op.as<ops::Softmax>();
  const std::vector<Value>& operands = step.node.operands();
  return reads_reals && step.keeps_among(kQUint8) &&
         std::any_of(operands.begin(), operands.end(), was_signed);
}

}  // namespace

bool is_among(const Element& element, unsigned kinds) { return (kind_of(element) & kinds) != 0; }

bool same_effect(const Clamp& a, const Clamp& b, const Element& element) {
  if (!element.is_quantized()) return a == b;
  const Quantizer first(element, a), second(element, b);
  return first.min == second.min && first.max == second.max;
}

bool spans(const Element& element, float low, float high) {
  if (!element.is_quantized()) return true;
  if (element.dtype() == DType::kI16) return element.scale() == high * 0x1p-15F;
  const auto steps_below_zero = static_cast<float>(element.zero_point() - lowest(element.dtype()));
  return element.scale() == (high - low) / 256 && steps_below_zero * element.scale() == -low;
}

Element twin(const Element& element) {
  const bool is_signed = element.dtype() == DType::kI8;
  Quantization quantization = *element.quantization();
  for (int32_t& zero_point : quantization.zero_points) zero_point += is_signed ? 128 : -128;
  return {is_signed ? DType::kU8 : DType::kI8, std::move(quantization)};
}

Value Step::as(Code code, std::vector<Value> operands, Options options, int version) const {
  return add_builtin(subgraph.graph(), {code, {type()}, std::move(options), version},
                     std::move(operands))[0];
}

Value Step::activated(Code code, std::vector<Value> operands, const Clamp& limits,
                      const std::function<Options(Activation)>& options, int version) const {
  const std::pair<Activation, Clamp> named[] = {{Activation::NONE, {}},
                                                {Activation::RELU, Clamp::relu()},
                                                {Activation::RELU6, Clamp::relu6()},
                                                {Activation::RELU_N1_TO_1, {-1, 1}}};
  for (const auto& [activation, effect] : named) {
    if (!same_effect(limits, effect, output())) continue;
    return add_builtin(subgraph.graph(), {code, {type()}, options(activation), version, limits},
                       std::move(operands))[0];
  }
  return clamp(as(code, std::move(operands), options(Activation::NONE), version), limits);
}

bool Step::takes(unsigned kinds) const {
  return std::all_of(node.operands().begin(), node.operands().end(), [&](Value x) {
    return x.dtype() == node.operand(0).dtype() && is_among(x.element(), kinds);
  });
}

bool Step::keeps_among(unsigned kinds) const {
  return takes(kinds) && is_among(output(), kinds) && output().dtype() == node.operand(0).dtype();
}

Value Step::widened() const {
  std::vector<Value> wide;
  for (const Value x : node.operands()) {
    const DType dtype = is_float(x.dtype()) ? DType::kF32 : DType::kI32;
    wide.push_back(x.element().is_quantized() ? dequantize(x)
                   : size_of(x.dtype()) < 4   ? cast(x, dtype)
                                              : x);
  }
  if (wide == node.operands()) {
    unsupported("the format has no {} for {}", to_string(node.op()), wide[0].dtype());
  }
  return convert(emit(with_output(node.op(), {}), std::move(wide)), output());
}

const Form* Form::find(const Op& op) {
  for (const Family family : families()) {
    for (const Form& form : family) {
      if (form.matches_(op)) return &form;
    }
  }
  return nullptr;
}

std::vector<Value> Form::operator()(Subgraph& subgraph, const Node& node) const {
  const Step step{subgraph, node, with_output_};
  if (!follows_into_int8(step)) return write_(step);
  std::vector<Value> operands;
  for (const Value x : node.operands()) operands.push_back(quantize(x, twin(x.element())));
  return {quantize(emit(with_output_(node.op(), twin(step.output())), operands), step.output())};
}

Shape around(const Shape& shape, int axis) {
  return {shape.slice(0, axis).product(), shape[axis], shape.slice(axis + 1).product()};
}

std::optional<schema::Padding> named_padding(const Geometry& geometry) {
  bool valid = true, same = true;
  for (const WindowAxis& a : geometry.axes) {
    const int64_t excess = (a.output - 1) * a.stride + a.extent() - a.input;
    valid &= a.before == 0 && excess <= 0 && -excess < a.stride;
    same &= a.output == (a.input + a.stride - 1) / a.stride &&
            a.before == std::max<int64_t>(excess, 0) / 2;
  }
  if (!valid && !same) return std::nullopt;
  return valid ? schema::Padding::VALID : schema::Padding::SAME;
}

Windowed windowed(Value x, const Geometry& geometry, Value fill) {
  if (const auto named = named_padding(geometry)) return {x, *named};
  Dims before = Dims::filled(x.rank(), 0), after = before;
  for (int i = 0; i < geometry.rank; ++i) {
    const WindowAxis& a = geometry.axis(i);
    const int64_t excess = a.position(a.output - 1, a.size - 1) + 1 - a.input;
    before[i + 1] = a.before;
    after[i + 1] = excess > -a.stride ? std::max<int64_t>(excess, 0) : excess;
  }
  return {pad(x, before, after, ops::Pad::Mode::kConstant, fill), schema::Padding::VALID};
}

std::pair<Window, Padding> on_two_axes(const Geometry& geometry) {
  const WindowAxis& a = geometry.width();
  Padding padding = Padding::of({0, a.before}, {0, std::max<int64_t>(a.after, 0)});
  padding.ceil_mode = geometry.padding().ceil_mode;
  return {{{1, a.size}, {1, a.stride}, {1, a.dilation}}, padding};
}

Value mean_of_all_taps(const ops::AveragePool& op, Value x, const Geometry& g) {
  const double share = 1 / static_cast<double>(g.taps());
  const bool is_real = is_float(x.dtype());
  const Element element = is_real ? x.element() : Element(DType::kI8, static_cast<float>(share), 0);
  const double stored = is_real ? share : 1;
  const Value weights = x.graph().add_constant(
      Tensor::from_reals({element, {x.dim(-1), g.height().size, g.width().size, 1}}, {&stored, 1}));
  return emit(ops::Conv{op.window, g.padding(), x.dim(-1), {}, op.output}, {x, weights});
}

}  // namespace twite::tflite::writer
