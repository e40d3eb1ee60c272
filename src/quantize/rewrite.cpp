#include "quantize/rewrite.h"

#include <cmath>

#include "ops/quantized.h"
#include "quantize/scales.h"
#include "quantize/weights.h"
#include "twite/ops.h"

namespace twite::quant {
namespace {

using namespace ops;

// How a product's int32 is shared out, with a little to spare for rounding. With int16 inputs, the
// stored weights of a channel may add up to kMaxInt16Total.
constexpr double kMaxBias = 0x1p30, kMaxInt16Bias = 0x1p28, kMaxInt16Total = 56000;

constexpr double kMinMultiplier = 0x1p-24;  // Runtimes refuse one near 2^-32.
constexpr size_t kMinStoredBytes = 1024;    // A smaller constant forgets how it was stored.
constexpr int64_t kMinInt4Channel = 32;     // Shorter ones, as in depthwise layers, keep 8 bits.

// No limits, where saturation does their work.
Clamp unless_implied(const Clamp& clamp, const Element& output) {
  const Quantizer limited(output, clamp), whole(output);
  return limited.min == whole.min && limited.max == whole.max ? Clamp() : clamp;
}

template <class T>
Op without_implied_clamp(const Op& op) {
  if (!op.as<T>()) return op;
  T loose = *op.as<T>();
  loose.clamp = unless_implied(loose.clamp, *loose.output);
  return loose;
}

template <class... Clamped>
Op without_implied_clamps(Op op) {
  ((op = without_implied_clamp<Clamped>(op)), ...);
  return op;
}

// One rewrite.
class Builder {
 public:
  Builder(const Graph& floats, const Calibration& calibration, const Target& target,
          const Selection& selection, const Choices& choices, WeightStore& weights)
      : target_(target),
        selection_(selection),
        choices_(choices),
        weights_(weights),
        integer_(needs_calibration(target.scheme) ? selection.integer_nodes(choices.kept_float)
                                                  : NodeSet()),
        scales_(floats, calibration, target, integer_),
        forms_(static_cast<size_t>(floats.num_values())) {
    for (const Value x : floats.inputs()) forms_[x.id()] = {graph_->add_input(x.type())};
    for (const Node& node : floats.nodes()) {
      const Graph::Scope scope(*graph_, node.origin());
      try {
        for (size_t i = 0; const Value result : add(node)) forms_[node.result(i++).id()] = {result};
      } catch (const Error&) {
        rethrow_within(to_string(node));
      }
    }
    for (const Value x : floats.outputs()) {
      const Graph::Scope scope(*graph_, x.producer() ? x.producer()->origin() : nullptr);
      graph_->add_output(real(x));
    }
  }

  const std::shared_ptr<Graph>& graph() const { return graph_; }

  std::vector<Value> values() const {
    std::vector<Value> values;
    for (const std::vector<Value>& forms : forms_) {
      values.push_back(forms.empty() ? Value() : forms[0]);
    }
    return values;
  }

 private:
  Value constant(const Constant::Ptr& constant) { return graph_->add_constant(constant); }

  Value derived(const Op& op, const Constant::Ptr& source, const Type& type) {
    return constant(Constant::derive(op, {source}, {&type, 1})[0]);
  }

  // The float value x with this element type, which is converted only once.
  Value as(Value x, const Element& element) {
    if (x.constant()) {
      if (element == x.element()) return constant(x.constant());
      return derived(Quantize{element}, x.constant(), x.type().with_element(element));
    }
    std::vector<Value>& forms = forms_[x.id()];
    for (const Value form : forms) {
      if (form.element() == element) return form;
    }
    return forms.emplace_back(convert(forms[0], element));
  }

  Value real(Value x) {
    if (!x) return x;
    return x.constant() || is_activation(x) ? as(x, x.element()) : forms_[x.id()][0];
  }

  Value integer(Value x) {
    if (!x.constant()) return as(x, scales_.of(x));
    return as(x, target_.element(range_of(x.constant()->load().as<float>())));
  }

  Value scalar(float number) {
    const Element element = target_.element(Range().joined({number, number}));
    const std::array stored = {std::round(double{number} / element.scale()) + element.zero_point()};
    return graph_->add_constant(Tensor::from_reals({element, {}}, stored));
  }

  std::vector<Value> add(const Node& node) {
    if (integer_.contains(&node)) return {add_integer(node, scales_.of(node.result()))};
    const Role role = choices_.kept_float.contains(&node) ? Role::kFloat : selection_.role(node);
    if (role == Role::kTable && target_.scheme != Scheme::kF16) return {look_up(node)};
    std::vector<Value> operands;
    for (const Value x : node.operands()) operands.push_back(real(x));
    if (role == Role::kTable) operands[0] = compressed(node.operand(0), 0);
    if (role == Role::kRecurrent) operands[1] = compressed(node.operand(1), 0);
    if (role == Role::kProduct) operands[1] = compressed(node.operand(1), *axis_of_scales(node));
    if (choices_.bias_shifts.contains(&node) && axis_of_scales(node) &&
        (!node.operand(2) || node.operand(2).constant())) {
      const std::vector<double> bias = bias_of(node);
      operands.resize(3);
      operands[2] =
          graph_->add_constant(Tensor::from_reals({DType::kF32, {std::ssize(bias)}}, bias));
    }
    return graph_->add(node.op(), std::move(operands));
  }

  // Float weights that derive from small stored ones.
  Value compressed(Value weights, int axis) {
    if (weights.type().bytes() <= kMinStoredBytes) return real(weights);
    if (target_.scheme == Scheme::kF16) {
      const Constant::Ptr halves = weights_.halved(weights);
      return halves ? derived(Cast{DType::kF32}, halves, weights.type()) : real(weights);
    }
    const bool narrow = target_.scheme == Scheme::kWeightsInt4 &&
                        weights.type().elements() >= kMinInt4Channel * weights.dim(axis);
    return derived(Dequantize{}, weights_.symmetric(weights, axis, narrow ? 4 : 8), weights.type());
  }

  // Runtimes gather only from a table with one scale, so each row's own is gathered beside it.
  Value look_up(const Node& node) {
    const auto [rows, factors] = weights_.table(node.operand(0));
    const Value indices = real(node.operand(1));
    const Value picked = dequantize(emit(node.op(), {constant(rows), indices}));
    return picked * emit(node.op(), {constant(factors), indices});
  }

  std::vector<double> bias_of(const Node& node) const {
    std::vector<double> bias = node.operand(2) ? to_reals(node.operand(2).constant()->load())
                                               : std::vector<double>(node.result().dim(-1));
    if (const auto shifts = choices_.bias_shifts.find(&node);
        shifts != choices_.bias_shifts.end()) {
      for (size_t c = 0; c < bias.size(); ++c) bias[c] += shifts->second.at(c);
    }
    return bias;
  }

  // A channel of tiny weights gets a coarser scale, in whose units its bias fits.
  std::vector<Value> product_operands(const Node& node, int axis, const Element& output) {
    const Value x = integer(node.operand(0));
    const double input_scale = x.element().scale();
    std::vector<double> bias = bias_of(node);
    const bool wide = x.dtype() == DType::kI16;
    std::vector<float> floors;
    for (const double b : bias) {
      const double least = std::max(std::abs(b) / (wide ? kMaxInt16Bias : kMaxBias),
                                    output.scale() * kMinMultiplier);
      // A power of two seldom changes from one rewrite to the next.
      floors.push_back(std::ldexp(2.0F, std::ilogb(least / input_scale)));
    }
    const Value weights = constant(
        target_.scheme == Scheme::kUint8
            ? weights_.asymmetric(node.operand(1), *std::max_element(floors.begin(), floors.end()))
            : weights_.symmetric(node.operand(1), axis, 8, floors,
                                 wide ? kMaxInt16Total : INFINITY));
    if (!node.operand(2) && !choices_.bias_shifts.contains(&node)) return {x, weights};
    for (int64_t c = 0; double& b : bias) {
      b = std::nearbyint(b / (input_scale * weights.element().scale(c++)));
    }
    return {x, weights,
            graph_->add_constant(Tensor::from_reals({target_.biases, {std::ssize(bias)}}, bias))};
  }

  // Saturation does the clamping.
  Value hard_sigmoid(Value x, float alpha, float beta, const Element& output) {
    const Element shifted = target_.element({0, 1 / alpha});
    const Clamp positive = unless_implied(Clamp::relu(), shifted);
    x = emit(Binary{Binary::Function::kAdd, positive, shifted}, {x, scalar(beta / alpha)});
    return emit(Binary{Binary::Function::kMul, {}, output}, {x, scalar(alpha)});
  }

  // A function that TFLite has no integer kernel for, from some that it has; or else null.
  Value spelled_out(const Unary& op, Value x, const Element& output) {
    using enum Unary::Function;
    const auto gated = [&](Value gate) {
      return emit(Binary{Binary::Function::kMul, {}, output}, {x, gate});
    };
    if (op.function == kHardSigmoid) return hard_sigmoid(x, op.alpha, op.beta, output);
    if (op.function == kSwish) {
      return gated(emit(Unary{.function = kSigmoid, .output = target_.sigmoid_output()}, {x}));
    }
    if (op.function == kHardSwish && target_.scheme == Scheme::kInt16x8) {
      return gated(hard_sigmoid(x, 1.0F / 6, 0.5F, target_.element({0, 1})));
    }
    return {};
  }

  // TFLite's own takes only bytes.
  Value prelu_of_shorts(Value x, Value slopes, const Element& output) {
    using enum Binary::Function;
    const Value zero = graph_->add_constant(Tensor::zeros({x.element(), {}}));
    const auto half = [&](Binary::Function side) {
      return emit(Binary{side, {}, x.element()}, {x, zero});
    };
    const Value negative = emit(Binary{kMul, {}, output}, {half(kMin), slopes});
    return emit(Binary{kAdd, {}, output}, {half(kMax), negative});
  }

  Value add_integer(const Node& node, const Element& output) {
    if (const auto* op = node.as<Binary>(); op && op->function == Binary::Function::kPrelu &&
                                            op->clamp == Clamp() && target_.tflite &&
                                            target_.scheme == Scheme::kInt16x8) {
      return prelu_of_shorts(integer(node.operand(0)), integer(node.operand(1)), output);
    }
    if (const auto* op = node.as<Unary>()) {
      if (op->function == Unary::Function::kClamp &&
          unless_implied({op->alpha, op->beta}, output) == Clamp()) {
        return as(node.operand(0), output);
      }
      if (const Value y =
              target_.tflite ? spelled_out(*op, integer(node.operand(0)), output) : Value()) {
        return y;
      }
    }
    std::vector<Value> operands;
    if (const std::optional<int> axis = axis_of_scales(node)) {
      operands = product_operands(node, *axis, output);
    } else {
      for (const Value x : data_operands(node)) {
        operands.push_back(target_.shares_scale(node) ? as(x, output) : integer(x));
      }
      if (node.as<Gather>()) operands.push_back(real(node.operand(1)));
    }
    const Op op = integer_form(node, output).value_or(node.op());  // A mover stays as it is.
    return emit(without_implied_clamps<Conv, TransposedConv, MatMul, Binary>(op),
                std::move(operands));
  }

  const Target& target_;
  const Selection& selection_;
  const Choices& choices_;
  WeightStore& weights_;
  NodeSet integer_;
  Scales scales_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::vector<std::vector<Value>> forms_;  // By the float value's id; the first is as it was made.
};

}  // namespace

Rewriter::Rewriter(Model floats, Calibration calibration, const QuantizeOptions& options)
    : floats_(std::move(floats)),
      calibration_(std::move(calibration)),
      target_(options),
      selection_(floats_, calibration_, options),
      weights_(std::make_unique<WeightStore>()) {}

Rewriter::~Rewriter() = default;

Rewritten Rewriter::rewrite(const Choices& choices) const {
  const Builder builder(*floats_.graph, calibration_, target_, selection_, choices, *weights_);
  Rewritten result{floats_, builder.values(), selection_.notes()};
  result.model.graph = builder.graph();
  result.model.tensors.clear();
  for (const auto& [name, x] : floats_.tensors) {
    if (const Value found = result.values[x.id()]) result.model.tensors[name] = found;
  }
  return result;
}

}  // namespace twite::quant
