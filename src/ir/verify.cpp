#include <algorithm>

#include "twite/graph.h"

namespace twite {
namespace {

class Verifier {
 public:
  explicit Verifier(const Graph& graph)
      : graph_(graph), defined_(static_cast<size_t>(graph.num_values())) {}

  void run() {
    for (const Value input : graph_.inputs()) define(input);
    for (const Node& node : graph_.nodes()) {
      try {
        check(node);
      } catch (const Error&) {
        rethrow_within(to_string(node));
      }
    }
    for (int index = 0; const Value output : graph_.outputs()) check_use(output, nullptr, index++);
  }

 private:
  void define(Value value) {
    value.type().check();
    for (const Use& use : value.uses()) {
      const bool reads = use.user != nullptr
                             ? !use.user->is_erased() && use.user->operand(use.index) == value
                             : graph_.outputs().at(use.index) == value;
      require(reads, "a value lists a use that does not read it");
    }
    defined_[value.id()] = true;
  }

  void check_use(Value value, const Node* user, int index) {
    require(&value.graph() == &graph_, "a value belongs to another graph");
    if (!defined_[value.id()] && value.constant() && value.producer() == nullptr) define(value);
    require(defined_[value.id()], "a value is used before it is computed");
    require(std::any_of(value.uses().begin(), value.uses().end(),
                        [&](const Use& use) { return use.user == user && use.index == index; }),
            "a value does not list one of its uses");
  }

  void check(const Node& node) {
    std::vector<Type> types;
    for (int index = 0; const Value operand : node.operands()) {
      if (operand) check_use(operand, &node, index);
      if (node.is_static()) types.push_back(operand.type());
      ++index;
    }
    if (node.is_static()) {
      const std::vector<Type> inferred = node.op().infer(types);
      for (size_t i = 0; i < inferred.size(); ++i) {
        require(node.result(i).type() == inferred[i], "its result is {}, but its operands give {}",
                node.result(i).type(), inferred[i]);
      }
    }
    const Attributes attributes = node.op().attributes();
    for (const Graph* subgraph : attributes.subgraphs()) verify(*subgraph);
    for (const Value result : node.results()) define(result);
  }

  const Graph& graph_;
  std::vector<bool> defined_;
};

}  // namespace

void verify(const Graph& graph) { Verifier(graph).run(); }

}  // namespace twite
