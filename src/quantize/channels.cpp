#include "quantize/channels.h"

#include <algorithm>
#include <cmath>

#include "ops/builders.h"
#include "twite/ops/binary.h"
#include "twite/ops/conv.h"
#include "twite/ops/gather.h"
#include "twite/ops/matmul.h"
#include "twite/ops/movement.h"
#include "twite/ops/normalize.h"
#include "twite/ops/pool.h"
#include "twite/ops/reduce.h"
#include "twite/ops/resize.h"
#include "twite/ops/unary.h"

namespace twite::quant {
namespace {

using Classes = std::vector<int32_t>;
constexpr int32_t kFixed = ChannelClasses::kFixed;

// A limit of 6 would have to move with each channel's gain, so ReLU6 fixes its channels.
bool commutes_with_gain(const Clamp& clamp) {
  return (clamp.min == 0 || std::isinf(clamp.min)) && (clamp.max == 0 || std::isinf(clamp.max));
}

bool commutes_with_gain(const ops::Unary& op) {
  using enum ops::Unary::Function;
  if (op.function == kClamp) return commutes_with_gain(Clamp{op.alpha, op.beta});
  return op.function == kLeakyRelu || op.function == kAbs || op.function == kNeg;
}

bool has_constant_parameters(const Node& node) {
  return node.operands().size() > 1 &&
         std::all_of(node.operands().begin() + 1, node.operands().end(),
                     [](Value operand) { return operand && operand.constant(); });
}

Clamp clamp_of(const Node& weighted) {
  if (const auto* op = weighted.as<ops::Conv>()) return op->clamp;
  if (const auto* op = weighted.as<ops::TransposedConv>()) return op->clamp;
  return weighted.as<ops::MatMul>()->clamp;
}

// Whether it combines only elements that have the same index along the last axis.
bool pools(const Node& node) {
  const Value x = node.operand(0);
  if (const auto* op = node.as<ops::Reduce>()) {
    return op->function != ops::Reduce::Function::kProduct &&
           std::find(op->axes.begin(), op->axes.end(), x.rank() - 1) == op->axes.end();
  }
  if (const auto* op = node.as<ops::Resize>()) {
    return std::none_of(op->axes.begin(), op->axes.end(),
                        [&](const ops::Resize::Axis& axis) { return axis.axis == x.rank() - 1; });
  }
  return node.as<ops::MaxPool>() || node.as<ops::AveragePool>();
}

// Labels each element with its class, and runs the graph's own data movement on the labels. That
// follows a channel through any shuffle, split or change of layout.
class Tracer {
 public:
  explicit Tracer(const Graph& graph)
      : labels_(static_cast<size_t>(graph.num_values())), visits_(labels_.size()) {
    for (const Node& node : graph.nodes()) {
      if (!trace(node)) fix(node.operands());
      for (const Value x : node.operands()) {
        if (x && ++visits_[x.id()] == x.uses().size()) labels_[x.id()] = {};
      }
    }
    fix(graph.outputs());
  }

  ChannelClasses classes() && {
    for (auto& [node, ends] : found_.nodes) {
      for (int32_t& label : ends.input) label = find(label);
      for (int32_t& label : ends.output) label = find(label);
    }
    found_.count = static_cast<int32_t>(parents_.size());
    return std::move(found_);
  }

 private:
  // Whether gains can pass through the node, or end in it.
  bool trace(const Node& node) {
    if (!node.is_static() || node.results().size() != 1 || node.operands().empty()) return false;
    const Value x = node.operand(0), y = node.result();
    if (y.constant() || y.dtype() != DType::kF32 || y.rank() == 0 || y.type().elements() == 0) {
      return false;
    }
    if (is_weighted(node)) {
      found_.nodes[&node].input = columns(x);
      if (commutes_with_gain(clamp_of(node))) start(y);
      found_.nodes[&node].output = columns(y);
      return true;
    }
    if (const auto* op = node.as<ops::Normalize>()) {
      if (has_constant_parameters(node) && op->channels(x.shape()) == Shape{x.dim(-1)}) {
        start(y);
        found_.nodes[&node].output = columns(y);
      }
      return false;
    }
    if (std::none_of(node.operands().begin(), node.operands().end(),
                     [&](Value operand) { return operand && is_labelled(operand); })) {
      return false;
    }
    if (const auto* op = node.as<ops::Binary>()) return trace_binary(node, *op);
    if (const auto* op = node.as<ops::Unary>()) {
      if (commutes_with_gain(*op)) labels_[y.id()] = labels(x);
    } else if (pools(node)) {
      spread(y, columns(x));
    } else if (const auto* pad = node.as<ops::Pad>()) {
      trace_pad(node, *pad);
    } else if (node.as<ops::Gather>() && has_constant_parameters(node)) {
      const Tensor indices = node.operand(1).constant()->load();
      labels_[y.id()] = compute(node.op(), std::vector<ConstView>{labels(x), indices})[0];
    } else if (node.op().traits().moves_data &&
               (node.operands().size() == 1 || node.as<ops::Concat>())) {
      std::vector<Tensor> parts;
      for (const Value part : node.operands()) parts.push_back(labels(part));
      labels_[y.id()] = compute(node.op(), std::vector<ConstView>(parts.begin(), parts.end()))[0];
    }
    return is_labelled(y);
  }

  bool trace_binary(const Node& node, const ops::Binary& op) {
    using enum ops::Binary::Function;
    const Value a = node.operand(0), b = node.operand(1), y = node.result();
    if (!commutes_with_gain(op.clamp) || a.shape() != y.shape()) return false;
    const Tensor left = labels(a);
    if (op.function == kMul || op.function == kDiv || op.function == kPrelu) {
      fix({&b, 1});
    } else if (b.shape() == y.shape() && (op.function == kAdd || op.function == kSub ||
                                          op.function == kMin || op.function == kMax)) {
      const Tensor right = labels(b);
      const std::span<int32_t> first = left.as<int32_t>(), second = right.as<int32_t>();
      for (size_t i = 0; i < first.size(); ++i) unite(first[i], second[i]);
    } else {
      return false;
    }
    labels_[y.id()] = left;
    found_.nodes[&node].output = columns(y);
    return true;
  }

  // Zeros suit any gain, so each new channel of them starts a class.
  void trace_pad(const Node& node, const ops::Pad& op) {
    if (!fills_with_zero(node)) return;
    const int last = node.result().rank() - 1;
    if (op.mode != ops::Pad::Mode::kConstant && op.before[last] + op.after[last] > 0) return;
    const Classes inner = columns(node.operand(0));
    Classes all = fresh(node.result().dim(-1));
    std::copy(inner.begin(), inner.end(), all.begin() + op.before[last]);
    spread(node.result(), all);
  }

  bool is_labelled(Value x) const { return labels_[x.id()].data != nullptr; }
  Tensor labels(Value x) const {
    return is_labelled(x) ? labels_[x.id()] : Tensor::zeros({DType::kI32, x.shape()});
  }

  Classes fresh(int64_t count) {
    Classes classes(static_cast<size_t>(count));
    for (int32_t& label : classes) label = parents_.emplace_back(parents_.size());
    return classes;
  }
  void start(Value y) { spread(y, fresh(y.dim(-1))); }
  void spread(Value y, const Classes& classes) {
    labels_[y.id()] = Tensor({DType::kI32, y.shape()});
    const std::span<int32_t> all = labels_[y.id()].as<int32_t>();
    for (size_t i = 0; i < all.size(); i += classes.size()) {
      std::copy(classes.begin(), classes.end(), &all[i]);
    }
  }

  // Joins the elements that share an index along the last axis.
  Classes columns(Value x) {
    Classes classes(static_cast<size_t>(x.dim(-1)), kFixed);
    if (!is_labelled(x)) return classes;
    const std::span<int32_t> all = labels_[x.id()].as<int32_t>();
    std::copy_n(all.begin(), classes.size(), classes.begin());
    for (size_t i = classes.size(); i < all.size(); ++i) unite(all[i - classes.size()], all[i]);
    return classes;
  }

  void fix(Values values) {
    for (const Value x : values) {
      if (!x || !is_labelled(x)) continue;
      for (const int32_t label : labels_[x.id()].as<int32_t>()) unite(label, kFixed);
    }
  }

  int32_t find(int32_t label) {
    while (parents_[label] != label) label = parents_[label] = parents_[parents_[label]];
    return label;
  }
  void unite(int32_t a, int32_t b) {
    if (a == b) return;
    a = find(a), b = find(b);
    parents_[std::max(a, b)] = std::min(a, b);  // So kFixed stays its own root.
  }

  std::vector<Tensor> labels_;  // By Value::id, until its last use. Without any, all are kFixed.
  std::vector<size_t> visits_;
  Classes parents_ = {kFixed};
  ChannelClasses found_;
};

}  // namespace

bool is_weighted(const Node& node) {
  return (node.as<ops::Conv>() || node.as<ops::TransposedConv>() || node.as<ops::MatMul>()) &&
         node.is_static() && node.operand(0).dtype() == DType::kF32 &&
         has_constant_parameters(node) && !node.result().constant() &&
         node.operand(1).type().elements() > 0 &&
         (!node.as<ops::MatMul>() || node.operand(1).rank() == 2);
}

ChannelClasses find_channel_classes(const Graph& graph) { return Tracer(graph).classes(); }

}  // namespace twite::quant
