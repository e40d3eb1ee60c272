// Recognises normalisations that are written out step by step.
#include "passes/axes.h"
#include "passes/rules.h"
#include "twite/ops/normalize.h"

namespace twite::passes {
namespace {

using namespace ops;

Pattern mean(const Pattern& x) {
  return op_if<Reduce>([](const Reduce& op) { return op.function == Reduce::Function::kMean; }, x);
}

// `average` is null where nothing is subtracted.
Value normalized(Match& m, Value x, Value average, Value variance, Value epsilon) {
  const Dims& axes = made_by<Reduce>(variance)->axes;
  if (average && average.shape() != variance.shape()) return m.decline("the axes differ");
  if (axes.empty() || x.type().elements() == 0) return m.decline("there is nothing to average");
  const Normalize op{static_cast<int>(axes[0]), static_cast<int>(axes.back()) + 1,
                     static_cast<float>(*scalar_of(epsilon)), static_cast<bool>(average)};
  if (variance.shape().slice(op.first, op.last).product() != 1) {
    return m.decline("the axes are not neighbours");
  }
  return emit(op, {x});
}

// Gives `constant` to the normalisation as operand `index`: 1 for the scale, 2 for the shift.
Value absorb(Match& m, const Node& norm, Value constant, size_t index) {
  const Value x = norm.operand(0);
  const Shape channels = norm.as<Normalize>()->channels(x.shape());
  if (norm.operands().size() > index) return m.decline("it has one already");
  if (m.root().shape() != x.shape()) return m.decline("the constant is larger");
  const Shape shape = with_rank(constant.shape(), x.rank());
  const int outer = x.rank() - channels.size();
  if (shape.slice(0, outer).product() != 1) return m.decline("the constant is not per channel");
  std::vector<Value> operands = norm.operands();
  const auto append = [&](Value term) {
    operands.push_back(reshape(broadcast(term, channels), {channels.product()}));
  };
  if (operands.size() < index) append(scalar_like(x, 1));
  append(reshape(constant, shape.slice(outer)));
  return emit(norm.op(), std::move(operands));
}

}  // namespace

Rules normalization_rules() {
  using enum Unary::Function;
  const Pattern x = Pattern().where(is_f32);
  const Pattern c = Pattern::constant();
  const Pattern shift = Pattern::constant();
  const Pattern epsilon =
      Pattern::constant().where([](Value v) { return scalar_of(v).has_value(); });
  const Pattern average = mean(x);
  const Pattern centred = x - average;
  const Pattern variance = mean(centred * centred);
  const Pattern power = mean(x * x);
  const Pattern norm = op<Normalize>();
  const auto inverse_root = [=](const Pattern& square) {
    const Pattern sum = square + epsilon;
    const Pattern root = unary(kSqrt, sum);
    return unary(kRsqrt, sum) | unary(kReciprocal, root) | 1 / root | pow(sum, -0.5);
  };
  const auto over_root = [=](const Pattern& y, const Pattern& square) {
    return y / unary(kSqrt, square + epsilon) | y * inverse_root(square);
  };
  const auto centre = [=](Match& m) {
    return normalized(m, m[x], m[average], m[variance], m[epsilon]);
  };
  const Pattern factor = inverse_root(variance) * c;

  return {
      rule("fuse-layer-norm", over_root(centred, variance), centre),
      // As Keras writes it, in the manner of batch normalisation.
      rule("fuse-layer-norm", x * factor + (shift - average * factor),
           [=](Match& m) {
             const Value y = centre(m);
             return y ? y * m[c] + m[shift] : y;
           }),
      rule("fuse-rms-norm", over_root(x, power),
           [=](Match& m) { return normalized(m, m[x], {}, m[power], m[epsilon]); }),
      rule("scale-into-norm", norm * c,
           [=](Match& m) { return absorb(m, *m[norm].producer(), m[c], 1); }),
      rule("shift-into-norm", norm + c,
           [=](Match& m) { return absorb(m, *m[norm].producer(), m[c], 2); }),
  };
}

}  // namespace twite::passes
