// The rules are those of LiteRT's 8-bit quantization specification. ONNX can put any operator
// between a dequantize and a quantize, so there only the operators that Twite folds again count.
#include "quantize/forms.h"

#include <cmath>
#include <numbers>

#include "twite/ops.h"

namespace twite::quant {
namespace {

using namespace ops;

constexpr int64_t kMinTableElements = 1 << 12, kMinTableRow = 8;

template <class T>
bool is_among(T item, std::initializer_list<T> items) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

bool is_table(const Node& node) {
  const auto* gather = node.as<Gather>();
  const Value table = node.operand(0);
  return gather && gather->axis == 0 && table.constant() &&
         table.type().elements() >= std::max(kMinTableElements, kMinTableRow * table.dim(0));
}

bool only_picks(const Node& node) { return !picked_operands(node).empty(); }

bool has_recurrent_weights(const Node& node) {
  return (node.as<Lstm>() || node.as<Gru>()) && node.operand(1).constant();
}

bool has_product_form(const Node& node, const Target& target) {
  if (node.operand(2) && !node.operand(2).constant()) return false;
  if (!axis_of_scales(node)) {
    return node.as<MatMul>() && !node.operand(2) &&
           (target.scheme == Scheme::kInt8 || (target.scheme == Scheme::kUint8 && !target.tflite));
  }
  const auto* transposed = node.as<TransposedConv>();
  return !target.tflite || node.as<MatMul>() ||
         (node.result().rank() <= 4 && !(transposed && transposed->groups > 1));
}

// Whether the runtimes have a kernel for an operator's integer form.
bool has_light_form(const Node& node, const Target& target) {
  if (!integer_form(node, target.element({}))) return false;
  if (const auto* op = node.as<Unary>()) {
    using enum Unary::Function;
    if (op->function == kHardSigmoid) return op->alpha > 0;
    if (is_among(op->function, {kGelu, kGeluTanh})) return target.scheme != Scheme::kInt16x8;
    return is_among(op->function, {kClamp, kSigmoid, kTanh, kSwish, kHardSwish, kLeakyRelu});
  }
  if (const auto* op = node.as<Resize>()) return op->mode == Resize::Mode::kLinear;
  return !node.as<AveragePool>() || node.result().rank() <= 4;
}

}  // namespace

bool is_activation(Value x) {
  return x && !x.constant() && x.type().is_static() && x.dtype() == DType::kF32;
}

Values data_operands(const Node& node) {
  const Values all = node.operands();
  return is_product(node) ? all.first(2) : only_picks(node) ? picked_operands(node) : all;
}

std::optional<int> axis_of_scales(const Node& node) {
  if (!is_product(node) || !node.operand(1).constant()) return std::nullopt;
  if (node.as<MatMul>() && node.operand(1).rank() != 2) return std::nullopt;
  return channel_axis(node);
}

Element element_for(DType dtype, Range range) {
  if (!(range.width() > 0x1p-60F)) range = {0, 1};  // Any scale holds a tensor of zeros.
  if (dtype == DType::kI16) return {dtype, std::max(-range.min, range.max) / INT16_MAX, 0};
  const float scale = range.width() / UINT8_MAX;
  return {dtype, scale, static_cast<int32_t>(lowest(dtype) + std::lround(-range.min / scale))};
}

Target::Target(const QuantizeOptions& options)
    : scheme(options.scheme),
      tflite(options.convert.format != FileFormat::kOnnx),
      activations(scheme == Scheme::kInt16x8 ? DType::kI16
                  : scheme == Scheme::kUint8 ? DType::kU8
                                             : DType::kI8),
      biases(scheme == Scheme::kInt16x8 && tflite ? DType::kI64 : DType::kI32) {}

Role Target::role(const Node& node) const {
  if (!node.is_static() || !is_activation(node.result())) return Role::kFloat;
  if (is_table(node)) return Role::kTable;
  if (!needs_calibration(scheme)) {
    if (has_recurrent_weights(node)) return Role::kRecurrent;
    return axis_of_scales(node) ? Role::kProduct : Role::kFloat;
  }
  if (is_product(node)) return has_product_form(node, *this) ? Role::kProduct : Role::kFloat;
  if (only_picks(node)) return Role::kMover;
  return has_light_form(node, *this) ? Role::kLight : Role::kFloat;
}

bool Target::shares_scale(const Node& node) const {
  if (const auto* op = node.as<Binary>()) {
    return is_among(op->function, {Binary::Function::kMin, Binary::Function::kMax});
  }
  if (const auto* op = node.as<Reduce>()) {
    return is_among(op->function, {Reduce::Function::kMin, Reduce::Function::kMax});
  }
  return only_picks(node) || node.as<Resize>() || (tflite && node.as<AveragePool>());
}

Element Target::sigmoid_output() const {
  if (activations == DType::kI16) return {activations, 0x1p-15F, 0};
  return {activations, 0x1p-8F, static_cast<int32_t>(lowest(activations))};
}

std::optional<Element> Target::fixed_output(const Node& node) const {
  if (!tflite) return std::nullopt;
  const auto* op = node.as<Unary>();
  if (node.as<Softmax>() || (op && op->function == Unary::Function::kSigmoid)) {
    return sigmoid_output();
  }
  if (!op || op->function != Unary::Function::kTanh) return std::nullopt;
  if (activations == DType::kI16) return sigmoid_output();
  return Element(activations, 0x1p-7F, activations == DType::kU8 ? 128 : 0);
}

Range Target::felt_by(const Node& node, Range range) const {
  using enum Unary::Function;
  const auto* op = node.as<Unary>();
  if (!op) return range;
  // exp(-far) is a quarter of a step of a result between 0 and 1.
  const float far = static_cast<float>(8 * size_of(activations) + 2) * std::numbers::ln2_v<float>;
  Clamp felt;
  if (op->function == kClamp) felt = {op->alpha, op->beta};
  if (op->function == kSigmoid) felt = {-far, far};
  if (op->function == kTanh) felt = {-far / 2, far / 2};
  if (op->function == kHardSigmoid) felt = {-op->beta / op->alpha, (1 - op->beta) / op->alpha};
  if (op->function == kHardSwish) felt.min = -3;
  if (op->function == kSwish) felt.min = -1.25F * far;
  if (op->function == kGelu || op->function == kGeluTanh) felt.min = -std::sqrt(2 * far);
  return Range().joined({felt(range.min), felt(range.max)});
}

Element Target::element(Range range) const { return element_for(activations, range); }

}  // namespace twite::quant
