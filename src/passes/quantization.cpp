// Folds dequantize, a float operator and quantize, as ONNX writes them, into the operator's
// quantized form. Weights are found through their producers, so this precedes constant folding.
#include <algorithm>
#include <cmath>

#include "ops/integer_forms.h"
#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

constexpr int kMaxMovesOfWeights = 8;
constexpr int kMaxAddedTerms = 2;

// int16 counts as it does in TFLite: with one scale and no zero point.
bool is_int16(Value x) {
  return x.dtype() == DType::kI16 && x.element().is_quantized() && !is_per_axis(x) &&
         x.element().zero_point() == 0;
}

bool is_byte_or_int16(Value x) { return is_quantized_byte(x) || is_int16(x); }

// The quantized value that `real` was dequantized from, moved as `real` has been since.
Value stored_form(Value real, int moves = kMaxMovesOfWeights) {
  const Node* node = real.producer();
  if (made_by<Dequantize>(real)) return node->operand(0);
  if (moves == 0 || !real.constant() || !(made_by<Transpose>(real) || made_by<Reshape>(real))) {
    return {};
  }
  const Value stored = stored_form(node->operand(0), moves - 1);
  return stored ? emit(node->op(), {stored}) : Value();
}

// The bias in units of the product of two scales, if that fits 32 bits.
Value stored_bias(Value bias, const Element& input, const Element& weights) {
  if (!bias.constant()) return {};
  const Value stored = stored_form(bias);
  std::vector<double> units = to_reals((stored ? stored : bias).constant()->load());
  if (weights.per_axis() && weights.quantization()->scales.size() != units.size()) return {};
  for (int64_t i = 0; double& unit : units) {
    // A file holds the product rounded, and its integers are then meant as they are.
    const double product = double{input.scale()} * weights.scale(i);
    const float scale = stored ? stored.element().scale(i) : 0;
    unit = std::nearbyint(unit / (scale == static_cast<float>(product) ? scale : product));
    if (!(std::abs(unit) <= INT32_MAX)) return {};
    ++i;
  }
  return bias.graph().add_constant(Tensor::from_reals({DType::kI32, bias.shape()}, units));
}

// Integers stand in for a product of int16 only where that is faster than floats.
bool has_narrow_sums(const Node& node) {
  return node.operand(1).constant() && sums_fit_int32(node);
}

Value fold_operator(Match& m, const Node& node) {
  const std::optional<Op> op = integer_form(node, m.root().element());
  if (!op) return {};
  const bool wide = is_int16(m.root());
  std::vector<Value> operands = node.operands();
  for (size_t i = 0; i < operands.size(); ++i) {
    Value& x = operands[i];
    if (is_product(node) && i == 2) {
      x = stored_bias(x, operands[0].element(), operands[1].element());
      if (!x) return m.decline("the bias is not a constant that its integers hold");
      continue;
    }
    x = stored_form(x);
    if (!x || !(is_8_bit(x) || is_int16(x))) {
      return m.decline("an operand is not dequantized from 8 bits, or from int16 activations");
    }
    if (is_product(node) && i == 1) {
      if (!is_8_bit(x)) return m.decline("its weights have more than 8 bits");
    } else if (is_int16(x) != wide) {
      return m.decline("it mixes 8 and 16 bits");
    }
  }
  const Value result = emit(*op, std::move(operands));
  if (wide && is_product(node) && !has_narrow_sums(*result.producer())) {
    return m.decline("its sums may need more than 32 bits");
  }
  return result;
}

Value quantize_first(Match& m, const Node& node) {
  std::vector<Value> operands = node.operands();
  for (Value& operand : std::span(operands).first(picked_operands(node).size())) {
    if (!is_f32(operand) || !(operand.constant() || made_by<Dequantize>(operand))) return {};
    operand = quantize(operand, m.root().element());
  }
  return emit(node.op(), std::move(operands));
}

// Sums of products of bytes, perhaps with terms added for zero points that a run computes.
bool is_byte_sums(Value x) {
  for (int terms = 0; terms < kMaxAddedTerms; ++terms) {
    const auto* sum = made_by<Binary>(x);
    if (!sum || sum->function != Binary::Function::kAdd || sum->clamp != Clamp()) break;
    x = x.producer()->operand(0);
  }
  const auto* conv = made_by<Conv>(x);
  const auto* product = made_by<MatMul>(x);
  return x.element() == DType::kI32 &&
         ((conv && conv->clamp == Clamp()) || (product && product->clamp == Clamp())) &&
         is_quantized_byte(x.producer()->operand(0)) && is_8_bit(x.producer()->operand(1));
}

Value sums_as_floats(Match& m, const Node& node) {
  if (node.as<Binary>()) {
    const Value term = cast(node.operand(1), DType::kF32);
    return cast(node.operand(0), DType::kF32) + term;
  }
  const auto is_unscaled = [](Value x) {
    const std::vector<float>& scales = x.element().quantization()->scales;
    return std::all_of(scales.begin(), scales.end(), [](float scale) { return scale == 1; });
  };
  if (!is_unscaled(node.operand(0)) || !is_unscaled(node.operand(1))) {
    return m.decline("the factors have scales");
  }
  return emit(*integer_form(node, DType::kF32), node.operands());
}

}  // namespace

Rules quantization_rules() {
  const Pattern x = Pattern().where(is_byte_or_int16);
  const Pattern real = op<Dequantize>(x);
  const Pattern picker =
      Pattern::node([](const Node& node) { return !picked_operands(node).empty(); });
  const Pattern computed = Pattern::node([](const Node&) { return true; }, {real.shared()});
  const Pattern computed_from_constant =
      Pattern::node([](const Node&) { return true; }, {Pattern::constant(), real.shared()});
  const Pattern sums = Pattern::node([](const Node& node) { return is_byte_sums(node.result()); });
  const auto quantized = [](const Pattern& value) {
    return op<Quantize>(value).where(is_byte_or_int16);
  };
  const Pattern beta = Pattern::constant().where([](Value v) { return scalar_of(v) > 0; });
  const Pattern softmax = op_if<Softmax>([](const Softmax& op) { return !op.log && op.beta == 1; },
                                         real.shared() * beta);

  return {
      rule("cancel-quantize", quantized(real.shared()),
           [=](Match& m) { return quantize(m[x], m.root().element()); }),
      rule("dequantize-late", op<Transpose>(real) | op<Reshape>(real),
           [=](Match& m) { return dequantize(emit(m.node().op(), {m[x]})); }),
      rule("quantize-early", quantized(picker.where(is_f32)),
           [=](Match& m) { return quantize_first(m, *m[picker].producer()); }),
      rule("sums-as-floats", op<Cast>(sums).where(is_f32),
           [=](Match& m) { return sums_as_floats(m, *m[sums].producer()); }),
      rule("fold-quantize", quantized(softmax),
           [=](Match& m) {
             const auto factor = static_cast<float>(*scalar_of(m[beta]));
             return emit(Softmax{m.op<Softmax>(softmax).axis, factor, false, m.root().element()},
                         {m[x]});
           }),
      rule("fold-quantize", quantized(computed | computed_from_constant),
           [=](Match& m) {
             try {
               return fold_operator(m, *m.node().operand(0).producer());
             } catch (const OutOfMemory&) {
               throw;
             } catch (const Error& error) {  // The shape rules know which quantizations they take.
               return m.decline(error.what());
             }
           }),
  };
}

}  // namespace twite::passes
