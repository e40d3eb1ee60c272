// Folds scales, shifts, padding and clamps into the operators that can do them for nothing.
#include <algorithm>
#include <cmath>

#include "ops/builders.h"
#include "ops/integer_forms.h"
#include "ops/quantized.h"
#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

// The clamp that the node ends with, or null if it cannot have one.
const Clamp* clamp_of(const Node& node) {
  if (const auto* op = node.as<Conv>()) return &op->clamp;
  if (const auto* op = node.as<TransposedConv>()) return &op->clamp;
  if (const auto* op = node.as<MatMul>()) return &op->clamp;
  if (const auto* op = node.as<Binary>()) return &op->clamp;
  return nullptr;
}

Op with_clamp(const Node& node, const Clamp& clamp) {
  const auto set = [&](auto op) {
    op.clamp = clamp;
    return Op(std::move(op));
  };
  if (const auto* op = node.as<Conv>()) return set(*op);
  if (const auto* op = node.as<TransposedConv>()) return set(*op);
  if (const auto* op = node.as<MatMul>()) return set(*op);
  return set(*node.as<Binary>());
}

// Whether fusing `step` gives the stored limits that running it would. Ties may round otherwise.
bool keeps_limits(const Node& step, const Clamp& before, const Clamp& fused) {
  const Element& element = step.result().element();
  const Quantizer first(element, before);
  const Quantizer both(element, fused);
  const int64_t limits[] = {first.min, first.max};
  const Tensor stored = Tensor::from_integers({element, {2}}, limits);
  const ConstView view = stored;
  return to_integers(compute(step.op(), {&view, 1})[0]) == std::vector<int64_t>{both.min, both.max};
}

Value fuse_clamp(Match& m, const Node& inner) {
  const Unary& step = m.op<Unary>();
  const Element& element = m.root().element();
  const Clamp fused = clamp_of(inner)->then({step.alpha, step.beta});
  if (!(step.alpha <= step.beta)) return m.decline("the limits cross");
  if (element != inner.result().element()) return m.decline("the clamp also requantizes");
  if (!is_float(element.dtype())) {
    if (!element.is_quantized() || element.per_axis() || size_of(element.dtype()) > 2) {
      return m.decline("the result is neither float nor narrow and quantized per tensor");
    }
    if (!keeps_limits(m.node(), *clamp_of(inner), fused)) return m.decline("a limit is on a tie");
  }
  return emit(with_clamp(inner, fused), inner.operands());
}

// A float convolution or matrix product that has no clamp yet, and a constant bias if any.
bool is_linear(const Node& node) {
  return clamp_of(node) && !node.as<Binary>() && *clamp_of(node) == Clamp() &&
         is_f32(node.operand(0)) && is_f32(node.operand(1)) &&
         (!node.operand(2) || node.operand(2).constant());
}

// `constant` as one number for each index of the last axis of `result`, if that is what it is.
Value per_channel(Value constant, Value result) {
  const int64_t count = constant.type().elements();
  if (count != 1 && (count != result.dim(-1) || count != constant.dim(-1))) return {};
  return broadcast(reshape(constant, {count}), {result.dim(-1)});
}

Value fold_shift(Match& m, const Node& linear, Value constant) {
  const Value shift = per_channel(constant, linear.result());
  if (!shift) return m.decline("the shift is not per channel");
  const Value bias = linear.operand(2);
  return emit(with_clamp(linear, m.op<Binary>().clamp),
              {linear.operand(0), linear.operand(1), bias ? bias + shift : shift});
}

Value fold_scale(Match& m, const Node& linear, Value constant) {
  const Value weights = linear.operand(1);
  if (!weights.constant()) return m.decline("the weights are not constant");
  const Value scale = per_channel(constant, linear.result());
  if (!scale) return m.decline("the scale is not per channel");
  for (const double factor : to_reals(constant.constant()->load())) {
    if (!std::isfinite(factor)) return m.decline("the scale is not finite");
  }
  const Shape along_axis =
      Shape::filled(weights.rank(), 1).with(channel_axis(linear), scale.dim(0));
  const Value bias = linear.operand(2);
  return emit(
      with_clamp(linear, m.op<Binary>().clamp),
      {linear.operand(0), weights * reshape(scale, along_axis), bias ? bias * scale : bias});
}

bool pads_pixels_with_zero(const Node& node) {
  const auto* op = node.as<Pad>();
  if (!op || op->mode != Pad::Mode::kConstant || op->before.size() < 3) {
    return false;
  }
  return op->before[0] == 0 && op->after[0] == 0 && op->before.back() == 0 &&
         op->after.back() == 0 && node.operand(0).type().elements() > 0 && fills_with_zero(node);
}

Padding widened(const Geometry& geometry, const Pad& pad) {
  Padding padding = geometry.padding();
  for (int axis = 0; axis < geometry.rank; ++axis) {
    padding.before[axis] += pad.before[axis + 1];
    padding.after[axis] += pad.after[axis + 1];
  }
  return padding;
}

Value pad_into_conv(Match& m, const Node& pad) {
  Conv op = m.op<Conv>();
  if (op.padding.ceil_mode) return m.decline("the last window may overhang");
  const Value weights = m.node().operand(1);
  op.padding = widened(op.geometry(pad.result().shape(), weights.shape()), *pad.as<Pad>());
  return emit(op, {pad.operand(0), weights, m.node().operand(2)});
}

Value pad_into_pool(Match& m, const Node& pad) {
  AveragePool op = m.op<AveragePool>();
  if (op.padding.ceil_mode) return m.decline("the last window may overhang");
  const Geometry geometry = op.geometry(pad.result().shape());
  op.padding = widened(geometry, *pad.as<Pad>());
  for (int i = 0; i < geometry.rank; ++i) {
    const WindowAxis& axis = geometry.axis(i);
    if (op.divisor == AveragePool::Divisor::kInside && (axis.before != 0 || axis.after != 0)) {
      return m.decline("the pool does not count its own padding");
    }
    if (std::max(op.padding.before[i], op.padding.after[i]) >= axis.extent()) {
      return m.decline("a window would lie wholly on padding");
    }
  }
  op.divisor = AveragePool::Divisor::kWithPadding;
  return emit(op, {pad.operand(0)});
}

bool pools_everything(const Node& node) {
  const auto* op = node.as<AveragePool>();
  if (!op) return false;
  const Geometry geometry = op->geometry(node.operand(0).shape());
  return std::all_of(geometry.axes.begin(), geometry.axes.end(), [](const WindowAxis& axis) {
    return axis.output == 1 && axis.size == axis.input && axis.extent() == axis.input &&
           axis.before == 0;
  });
}

}  // namespace

Rules fusion_rules() {
  const Pattern x;
  const Pattern c = Pattern::constant();
  const Pattern linear = Pattern::node(is_linear);
  const Pattern clampable = Pattern::node([](const Node& node) { return clamp_of(node); });
  const Pattern padded = Pattern::node(pads_pixels_with_zero).shared();
  const auto after_linear = [&](Binary::Function function) {
    return op_if<Binary>([=](const Binary& op) { return op.function == function; }, linear, c);
  };
  const auto is_clamp = [](const Unary& op) { return op.function == Unary::Function::kClamp; };

  return {
      rule("fold-scale", after_linear(Binary::Function::kMul),
           [=](Match& m) { return fold_scale(m, *m[linear].producer(), m[c]); }),
      rule("fold-shift", after_linear(Binary::Function::kAdd),
           [=](Match& m) { return fold_shift(m, *m[linear].producer(), m[c]); }),
      rule("fuse-clamp", op_if<Unary>(is_clamp, clampable),
           [=](Match& m) { return fuse_clamp(m, *m[clampable].producer()); }),
      rule("pad-into-conv", op<Conv>(padded),
           [=](Match& m) { return pad_into_conv(m, *m[padded].producer()); }),
      rule("pad-into-pool", op<AveragePool>(padded),
           [=](Match& m) { return pad_into_pool(m, *m[padded].producer()); }),
      rule("pool-to-mean", Pattern::node(pools_everything, {x}),
           [=](Match& m) {
             return reduce(Reduce::Function::kMean, m[x], Dims::range(1, m[x].rank() - 1), true,
                           m.op<AveragePool>().output);
           }),
  };
}

}  // namespace twite::passes
