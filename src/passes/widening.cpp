// Computes regions of 16-bit floats in f32, with casts at their edges.
#include <algorithm>
#include <unordered_map>

#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

// Whether the last bits of an operand can move the result by a whole step or, as with the
// logarithm near 1, by its own size.
bool magnifies_rounding(const Node& node) {
  using enum Unary::Function;
  if (const auto* op = node.as<Unary>()) {
    return op->function == kFloor || op->function == kCeil || op->function == kRound ||
           op->function == kLog;
  }
  return node.op().traits().elementwise && !is_float(node.result().dtype());
}

// Also holds for a cast on the way to such a node.
bool shows_rounding(const Node& node) {
  if (magnifies_rounding(node)) return true;
  const std::vector<Use>& uses = node.result().uses();
  return node.as<Cast>() && std::any_of(uses.begin(), uses.end(), [](const Use& use) {
           return use.user && use.user->is_static() && magnifies_rounding(*use.user);
         });
}

// A cast with which a layer ends its own steps in f32, as opposed to one that the model asks for.
bool ends_layer(const Node& node) {
  if (!node.is_static() || !node.as<Cast>() || !is_narrow_float(node.result().dtype()))
    return false;
  const Node* step = node.operand(0).producer();
  return step && is_f32(node.operand(0)) && step->origin() == node.origin() &&
         !node.origin()->layers.empty() && !node.is_exact() && !node.result().constant();
}

class Widener {
 public:
  explicit Widener(Graph& graph) : graph_(graph) {}

  void widen(Node& node) {
    if (ends_layer(node)) unrounded_.emplace(node.result().id(), node.operand(0));
    if (!gains(node)) return;
    const Graph::Scope scope(graph_, node);
    const bool rounds = shows_rounding(node);
    std::vector<Value> operands = node.operands();
    for (Value& x : operands) {
      if (!is_narrow_float(x.dtype())) continue;
      x = !rounds && is_computed(x) ? unrounded_.at(x.id()) : cast(x, DType::kF32);
    }
    const std::vector<Value> results = node.as<Cast>()
                                           ? std::vector{cast(operands[0], node.result().dtype())}
                                           : graph_.add(node.op(), std::move(operands));
    for (size_t i = 0; i < results.size(); ++i) {
      Value result = results[i];
      if (result.dtype() != node.result(i).dtype()) {
        result = cast(result, node.result(i).dtype());
        unrounded_.emplace(result.id(), results[i]);
      }
      graph_.replace(node.result(i), result);
    }
  }

 private:
  bool is_computed(Value x) const { return unrounded_.contains(x.id()); }

  bool gains(const Node& node) const {
    if (!node.is_static() || node.is_exact() || node.result().constant() || node.as<Bitcast>()) {
      return false;
    }
    if (node.as<Mul>() || node.as<ComplexMul>()) return false;      // They widen in registers.
    if (!node.op().attributes().subgraphs().empty()) return false;  // Their types are fixed.
    const bool only_moves = node.op().traits().moves_data || node.as<Gather>() || node.as<Cast>();
    const auto is_worth = [&](Value x) {
      return only_moves ? is_computed(x) : is_narrow_float(x.dtype());
    };
    return std::any_of(node.operands().begin(), node.operands().end(), is_worth) && takes_f32(node);
  }

  // An operator may name its type in an attribute, or a result may outgrow the largest tensor.
  static bool takes_f32(const Node& node) {
    std::vector<Type> types;
    for (const Value x : node.operands()) {
      types.push_back(is_narrow_float(x.dtype()) ? x.type().with_element(DType::kF32) : x.type());
    }
    try {
      for (const Type& type : types) type.check();
      for (const Type& type : node.op().infer(types)) type.check();
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  Graph& graph_;
  std::unordered_map<int, Value> unrounded_;  // By the id of the rounded value.
};

}  // namespace

void widen_floats(Graph& graph) {
  Widener widener(graph);
  const int values = graph.num_values();
  for (Node& node : graph.nodes()) widener.widen(node);
  if (graph.num_values() != values) graph.erase_unused();
}

}  // namespace twite::passes
