#include "backends/cpu/signedness.h"

#include <algorithm>

#include "twite/ops.h"

namespace twite::cpu {
namespace {

using namespace ops;

DType opposite(DType byte) { return byte == DType::kI8 ? DType::kU8 : DType::kI8; }

bool is_activation(Value x, DType dtype) {
  return x && !x.constant() && x.dtype() == dtype && x.element().is_quantized() &&
         !x.element().per_axis();
}

Element flipped(const Element& element) {
  return {opposite(element.dtype()), element.scale(),
          element.zero_point() + (element.dtype() == DType::kI8 ? 128 : -128)};
}

// The operands that the node picks elements from, which must be stored as its result is.
Values picked(const Node& node) {
  const Values operands = node.operands();
  const auto* resize = node.as<Resize>();
  if (node.op().traits().moves_data) return operands;
  return operands.first(node.as<Gather>() || node.as<MaxPool>() ||
                        (resize && resize->mode == Resize::Mode::kNearest));
}

template <class... Ops>
struct Family {
  static bool has(const Node& node) { return (node.as<Ops>() || ...); }
  static Op giving(const Node& node, const Element& output) {
    Op result = node.op();
    const auto set = [&](const auto* op) {
      if (!op) return;
      auto copy = *op;
      copy.output = output;
      result = std::move(copy);
    };
    (set(node.as<Ops>()), ...);
    return result;
  }
};
using Products = Family<Conv, TransposedConv, MatMul>;
using Arithmetic =
    Family<Conv, TransposedConv, MatMul, Binary, Unary, AveragePool, Reduce, Softmax, Quantize>;

bool can_write_either(const Node& node) {
  if (node.as<Lookup>()) return node.operand(1).constant() != nullptr;
  return Arithmetic::has(node) || !picked(node).empty();
}

bool can_read_either(const Use& use) {
  if (!use.user) return false;
  const Node& node = *use.user;
  if (Products::has(node) || node.as<Lookup>()) return use.index == 0;
  return Arithmetic::has(node) || node.as<Dequantize>() || node.as<ArgReduce>() ||
         use.index < std::ssize(picked(node));
}

// By id, whether each value can change along with all that must be stored as it is.
std::vector<bool> find_changeable(const Graph& graph, DType from) {
  std::vector<bool> changeable(graph.num_values());
  std::vector<Value> kept;
  for (const Node& node : graph.nodes()) {
    for (const Value x : node.results()) {
      const Values sources = picked(node);
      changeable[x.id()] =
          is_activation(x, from) && can_write_either(node) &&
          std::all_of(x.uses().begin(), x.uses().end(), can_read_either) &&
          std::all_of(sources.begin(), sources.end(), [&](Value y) { return changeable[y.id()]; });
      if (is_activation(x, from) && !changeable[x.id()]) kept.push_back(x);
    }
  }
  const auto keep = [&](Value x) {
    if (changeable[x.id()]) kept.push_back(x);
    changeable[x.id()] = false;
  };
  while (!kept.empty()) {
    const Value x = kept.back();
    kept.pop_back();
    for (const Value source : picked(*x.producer())) keep(source);
    for (const auto [user, index] : x.uses()) {
      if (user && index < std::ssize(picked(*user))) keep(user->result());
    }
  }
  return changeable;
}

}  // namespace

void store_activations_as(DType dtype, Graph& graph) {
  const std::vector<bool> changeable = find_changeable(graph, opposite(dtype));
  const auto changes = [&](Value x) {
    return x && x.id() < std::ssize(changeable) && changeable[x.id()];
  };
  if (std::find(changeable.begin(), changeable.end(), true) == changeable.end()) return;
  std::vector<Value> changed(changeable.size());
  for (Node& node : graph.nodes()) {
    std::vector<Value> operands = node.operands();
    for (Value& x : operands) x = changes(x) ? changed[x.id()] : x;
    if (operands == node.operands() && (node.results().empty() || !changes(node.result())))
      continue;

    const Graph::Scope scope(graph, node);
    const Value old = node.result();
    const Element output = changes(old) ? flipped(old.element()) : old.element();
    if (node.as<Lookup>())
      operands[1] = graph.add_constant(convert(operands[1], output).constant());
    const Value result = node.as<Quantize>() ? quantize(operands[0], output)
                                             : emit(Arithmetic::giving(node, output), operands);
    if (changes(old)) {
      changed[old.id()] = result;
    } else {
      graph.replace(old, result);
    }
  }
  graph.erase_unused();
}

}  // namespace twite::cpu
