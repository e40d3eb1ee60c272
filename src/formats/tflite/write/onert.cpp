#include "formats/tflite/write/onert.h"

#include "circle_generated.h"
#include "formats/decompose.h"
#include "formats/tflite/write/form.h"
#include "ops/rearrange.h"

namespace twite::tflite::writer {
namespace {

// It reads an epsilon of zero as its own default.
Value form(const ops::Normalize& op, const Node& node) {
  const Value x = node.operand(0);
  if (op.centred || op.last != x.rank() || op.epsilon == 0 || x.dtype() != DType::kF32) return {};
  const Value rows = reshape(x, {1, -1, op.channels(x.shape()).product()});
  const Value scale =
      node.operand(1) ? node.operand(1) : broadcast(scalar_like(x, 1), {rows.dim(2)});
  const Options table{static_cast<schema::BuiltinOptions>(circle::BuiltinOptions::RmsNormOptions),
                      [epsilon = op.epsilon](Builder& builder) {
                        return circle::CreateRmsNormOptions(builder, epsilon).Union();
                      }};
  const Value y = builtin(static_cast<Code>(circle::BuiltinOperator::RMS_NORM), {rows, scale},
                          rows.type(), table);
  return reshape(node.operand(2) ? y + node.operand(2) : y, x.shape());
}

Value form(const ops::Unary& op, const Node& node) {
  using enum ops::Unary::Function;
  const bool is_lacking = op.function == kHardSwish || op.function == kHardSigmoid;
  return is_lacking && node.result().dtype() == DType::kF32 ? decompose(op, node.operands())[0]
                                                            : Value();
}

Value form(const ops::Binary& op, const Node& node) {
  const Value x = node.operand(0);
  if (op.function != ops::Binary::Function::kPrelu || x.dtype() != DType::kF32) return {};
  return clamp(relu(x) + minimum(x, scalar_like(x, 0)) * node.operand(1), op.clamp);
}

// Its dense layer takes no int8, but its convolution does.
Value form(const ops::MatMul& op, const Node& node) {
  const Value x = node.operand(0), matrix = node.operand(1);
  if (!is_among(x.element(), kQInt8) || !is_among(node.result().element(), kQInt8) ||
      !matrix.constant() || matrix.rank() != 2 || !matrix.element().is_quantized()) {
    return {};
  }
  const Value weights = op.transpose_b ? matrix : transpose(matrix, {1, 0});
  const Value y =
      emit(ops::Conv{.clamp = op.clamp, .output = node.result().element()},
           {reshape(x, {1, 1, -1, x.dim(-1)}), unsqueeze(weights, {1, 2}), node.operand(2)});
  return reshape(y, node.result().shape());
}

// It has no minimum, and no int8 mean. A depthwise convolution has the same sums.
Value form(const ops::Reduce& op, const Node& node) {
  using enum ops::Reduce::Function;
  const Value x = node.operand(0);
  if (op.function == kMin && x.dtype() == DType::kF32) return -reduce(kMax, -x, op.axes);
  const Element& output = node.result().element();
  if (op.function != kMean || x.rank() != 4 || op.axes != Dims{1, 2} ||
      !is_among(x.element(), kQBytes) || !is_among(output, kQBytes)) {
    return {};
  }
  const ops::AveragePool whole{.window = {.size = x.shape().slice(1, 3)}, .output = output};
  return mean_of_all_taps(whole, x, whole.geometry(x.shape()));
}

Value form(const ops::Pad& op, const Node& node) {
  using enum ops::Pad::Mode;
  if (op.mode != kReflect && op.mode != kSymmetric) return {};
  const int64_t skipped = op.mode == kReflect ? 1 : 0;
  Value x = node.operand(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::max(op.before[axis], op.after[axis]) + skipped > x.dim(axis)) return {};
    std::vector<Value> parts = {x};
    if (const int64_t size = op.before[axis]) {
      parts.insert(parts.begin(), slice(x, axis, size - 1 + skipped, size, -1));
    }
    if (const int64_t size = op.after[axis]) {
      parts.push_back(slice(x, axis, x.dim(axis) - 1 - skipped, size, -1));
    }
    x = concat(parts, axis);
  }
  return x;
}

template <class... Ops>
Value first_form(const Node& node) {
  Value result;
  ((node.as<Ops>() ? void(result = form(*node.as<Ops>(), node)) : void()), ...);
  return result;
}

}  // namespace

Value onert_form(const Node& node) {
  if (!node.is_static()) return {};
  return first_form<ops::Binary, ops::MatMul, ops::Normalize, ops::Pad, ops::Reduce, ops::Unary>(
      node);
}

}  // namespace twite::tflite::writer
