// f16 ends at 65504 and has three digits. Inputs and the results of layers are taken to fit it.
// Two sweeps find what may not: forwards, the values that may leave its range, and backwards,
// those whose last digits matter.
#include "backends/opencl/halves.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "backends/opencl/product.h"
#include "twite/ops.h"

namespace twite::opencl {
namespace {

using namespace ops;
using B = Binary::Function;
using U = Unary::Function;

constexpr float kLargest = 65504, kSmallestNormal = 0x1p-14F;
constexpr float kLargestFactor = 256;  // Or term: more would overflow, or swamp, an activation.

bool is_f32(Value x) { return x.element() == DType::kF32; }

template <class T>
bool is_one_of(const Node& node, std::initializer_list<typename T::Function> functions) {
  const T* op = node.as<T>();
  return op && std::count(functions.begin(), functions.end(), op->function) > 0;
}

// Whether f16 keeps the constant operand `index`. Its least elements may vanish beside its largest.
bool constant_fits(const Node& node, size_t index) {
  // Weights are mostly transposed, which changes no magnitude.
  const Constant* constant = node.operand(index).constant().get();
  while (constant->derivation() && constant->derivation()->op.as<Transpose>()) {
    constant = constant->derivation()->operands[0].get();
  }
  const Tensor tensor = constant->load();
  const bool divides = index == 1 && is_one_of<Binary>(node, {B::kDiv});
  float largest = 0;
  for (const float x : tensor.as<float>()) {
    if (!std::isfinite(x)) continue;
    if (std::abs(x) > kLargest) return false;
    largest = std::max(largest, std::abs(divides ? 1 / x : x));
  }
  return largest == 0 ||
         (largest >= kSmallestNormal && (!node.as<Binary>() || largest <= kLargestFactor));
}

// Whether ordinary operands may give a result that f16 cannot hold.
bool leaves_range(const Node& node) {
  if (std::none_of(node.operands().begin(), node.operands().end(), is_f32)) {
    if (!node.as<Cast>() && !node.as<Dequantize>()) return true;
    return size_of(node.operand(0).dtype()) > 1 && node.operand(0).dtype() != DType::kF16;
  }
  return is_one_of<Reduce>(node, {Reduce::Function::kSum, Reduce::Function::kProduct}) ||
         is_one_of<Unary>(node,
                          {U::kExp, U::kSinh, U::kCosh, U::kTan, U::kReciprocal, U::kRsqrt}) ||
         is_one_of<Binary>(node, {B::kPow}) ||
         (is_one_of<Binary>(node, {B::kMul}) && node.operand(0) == node.operand(1)) ||
         (node.as<Scatter>() && node.as<Scatter>()->combine != Scatter::Combine::kReplace);
}

// Whether the result is of an ordinary size, whatever that of operand `index`.
bool returns_to_range(const Node& node, size_t index) {
  const auto is_inverse = [](Value x) {
    return x.producer() && is_one_of<Unary>(*x.producer(), {U::kReciprocal, U::kRsqrt});
  };
  const bool is_ratio = (is_one_of<Binary>(node, {B::kDiv}) && !node.operand(1).constant()) ||
                        (is_one_of<Binary>(node, {B::kMul}) &&
                         (is_inverse(node.operand(0)) || is_inverse(node.operand(1))));
  const auto* softmax = node.as<Softmax>();
  return is_ratio || (softmax && !softmax->log) || (node.as<Attention>() && index != 2) ||
         (node.as<Normalize>() && index == 0) ||
         is_one_of<Unary>(node, {U::kSqrt, U::kLog, U::kSigmoid, U::kHardSigmoid, U::kTanh, U::kErf,
                                 U::kSin, U::kCos, U::kAtan, U::kSign});
}

// Whether rounding operand `index`, perhaps to zero, can move the result by a step or its own size.
bool magnifies_rounding(const Node& node, size_t index) {
  return node.is_exact() || node.as<Bitcast>() ||
         (node.op().traits().elementwise && !is_float(node.result().dtype())) ||
         is_one_of<Unary>(node, {U::kFloor, U::kCeil, U::kRound, U::kLog, U::kReciprocal, U::kRsqrt,
                                 U::kSin, U::kCos, U::kTan}) ||
         is_one_of<Binary>(node, {B::kFloorDiv, B::kMod, B::kFloorMod}) ||
         (index == 1 && is_one_of<Binary>(node, {B::kDiv}));
}

bool averages_errors(const Node& node) {
  return is_product(node) ||
         is_one_of<Reduce>(node, {Reduce::Function::kSum, Reduce::Function::kMean});
}

std::unordered_set<const Node*> nodes_that_need_f32(const Graph& graph) {
  std::unordered_set<const Node*> nodes;
  std::vector<bool> is_wide(graph.num_values()), is_precise(graph.num_values());
  for (const Node& node : graph.nodes()) {
    bool gives_wide = leaves_range(node);
    for (size_t i = 0; i < node.operands().size(); ++i) {
      const Value x = node.operand(i);
      if (!is_f32(x) || (x.constant() ? constant_fits(node, i) : !is_wide[x.id()])) continue;
      nodes.insert(&node);
      gives_wide = gives_wide || !returns_to_range(node, i);
    }
    if (gives_wide) nodes.insert(&node);
    for (const Value result : node.results()) is_wide[result.id()] = gives_wide;
  }
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const bool gives_precise = is_precise[node->result().id()] && is_f32(node->result());
    for (size_t i = 0; i < node->operands().size(); ++i) {
      const bool magnifies = magnifies_rounding(*node, i);
      if (magnifies || gives_precise) nodes.insert(&*node);
      if (magnifies || (gives_precise && !averages_errors(*node))) {
        is_precise[node->operand(i).id()] = true;
      }
    }
  }
  return nodes;
}

// The operator without an attribute that names its result's type.
template <class... Ops>
Op for_any_float(Op op) {
  const auto clear = [&](const auto* found) {
    if (!found) return;
    auto copy = *found;
    copy.output.reset();
    op = std::move(copy);
  };
  (clear(op.as<Ops>()), ...);
  return op;
}

// The f16 value that `x` was cast from, if any.
Value half_behind(Value x) {
  const Node* node = x.producer();
  return node && node->as<Cast>() && node->operand(0).dtype() == DType::kF16 ? node->operand(0)
                                                                             : Value();
}

// Another node would only trade a wide tensor for a cast.
bool gains(const Node& node) {
  if (is_product(node)) return is_f32(node.operand(0));
  return std::any_of(node.operands().begin(), node.operands().end(),
                     [](Value x) { return is_f32(x) && half_behind(x); });
}

// Whether narrowing `x` would change none of it.
bool was_half(Value x) {
  if (!x.constant() || !is_f32(x)) return static_cast<bool>(half_behind(x));
  const Tensor tensor = x.constant()->load();
  const std::span<const float> values = tensor.as<float>();
  return std::all_of(values.begin(), values.end(), [](float value) {
    const float units = value * 0x1p24F;  // Of the least f16, which has 13 fewer bits.
    return std::abs(value) <= kLargest && units == std::trunc(units) &&
           std::bit_cast<uint32_t>(value) % (1 << 13) == 0;
  });
}

bool becomes_half(Value x) {
  return std::all_of(x.uses().begin(), x.uses().end(), [](const Use& use) {
    return use.user && use.user->as<Cast>() && use.user->result().dtype() == DType::kF16;
  });
}

class Narrower {
 public:
  Narrower(Graph& graph, const std::function<bool(const Node&)>& on_device)
      : graph_(graph), on_device_(on_device) {}

  void narrow(Node& node) {
    const Graph::Scope scope(graph_, node);
    std::vector<Value> operands = node.operands(), results;
    for (Value& x : operands) x = is_f32(x) ? half_of(x) : x;
    try {
      results = graph_.add(
          for_any_float<Conv, TransposedConv, MatMul, AveragePool, Reduce, Softmax, Unary, Binary>(
              node.op()),
          std::move(operands));
    } catch (const Error&) {
      return;  // The operator takes no f16.
    }
    if (!runs(node) || !runs(*results[0].producer())) return;
    for (size_t i = 0; i < results.size(); ++i) {
      graph_.replace(node.result(i), cast(results[i], node.result(i).dtype()));
    }
  }

 private:
  bool runs(const Node& node) const { return node.as<Reshape>() || on_device_(node); }

  Value half_of(Value x) {
    if (const Value half = half_behind(x)) return half;
    Value& half = halves_[x.id()];
    if (!half) half = cast(x, DType::kF16);
    if (half.constant() && half.producer()) half = graph_.add_constant(half.constant());
    return half;
  }

  Graph& graph_;
  const std::function<bool(const Node&)>& on_device_;
  std::unordered_map<int, Value> halves_;  // By the id of the f32 value.
};

}  // namespace

void store_as_halves(Graph& graph, const std::function<bool(const Node&)>& on_device) {
  const std::unordered_set<const Node*> kept = nodes_that_need_f32(graph);
  Narrower narrower(graph, on_device);
  for (Node& node : graph.nodes()) {
    if (!kept.contains(&node) && !node.result().constant() && gains(node)) narrower.narrow(node);
  }
  graph.erase_unused();
}

void restore_halves(Graph& graph, const std::function<bool(const Node&)>& on_device) {
  Narrower narrower(graph, on_device);
  for (Node& node : graph.nodes()) {
    const std::vector<Value>& operands = node.operands();
    if (is_product(node) && is_f32(node.result()) && becomes_half(node.result()) &&
        std::all_of(operands.begin(), operands.end(), was_half)) {
      narrower.narrow(node);
    }
  }
  graph.erase_unused();
}

}  // namespace twite::opencl
