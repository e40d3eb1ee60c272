#include "twite/graph.h"

#include <algorithm>
#include <iterator>

#include "ir/needs_values.h"

namespace twite {
namespace {

bool all_static(Values values) {
  return std::all_of(values.begin(), values.end(),
                     [](Value value) { return !value || value.type().is_static(); });
}

bool all_constant(Values values) {
  return std::all_of(values.begin(), values.end(),
                     [](Value value) { return value.constant() != nullptr; });
}

// Folds a dynamic operator, without subgraphs, whose operands are constants.
std::vector<Tensor> evaluate_now(const Op& op, Values operands) {
  struct NoRunner final : GraphRunner {
    std::span<const ConstView> run(const Graph& /*graph*/, Inputs /*inputs*/) override {
      fail("an operator ran a subgraph that it does not describe");
    }
  } runner;
  std::vector<Tensor> tensors;
  for (const Value operand : operands) tensors.push_back(operand.constant()->load());
  return op.evaluate(std::vector<ConstView>(tensors.begin(), tensors.end()), runner);
}

void remove_use(std::vector<Use>& uses, const Use& use) {
  // Nodes are mostly erased last to first.
  uses.erase(std::prev(std::find(uses.rbegin(), uses.rend(), use).base()));
}

}  // namespace

void Value::missing() { fail("a required operand is missing"); }

const Shape& Value::shape() const {
  require(type().is_static(), "the shape of {} is not known yet", type());
  return type().shape;
}

Graph::Graph() : origin_(std::make_shared<const Origin>()) {}
Graph::~Graph() = default;

Graph::Scope::Scope(Graph& graph, std::shared_ptr<const Origin> origin, Node* before)
    : graph_(graph), outer_origin_(graph.origin_), outer_cursor_(graph.cursor_) {
  if (origin) graph.origin_ = std::move(origin);
  if (before != nullptr) graph.cursor_ = before->position_;
}

Graph::Scope::~Scope() {
  graph_.origin_ = std::move(outer_origin_);
  graph_.cursor_ = outer_cursor_;
}

Value Graph::add_value(Type type) {
  require(num_values() < kMaxValues, "the graph has more than {} tensors", kMaxValues);
  return Value(&values_.emplace_back(Value::Data{this, num_values(), std::move(type)}));
}

Value Graph::add_input(Type type) {
  type.check();
  return inputs_.emplace_back(add_value(std::move(type)));
}

Value Graph::add_constant(Constant::Ptr constant) {
  const Value value = add_value(constant->type());
  value.data().constant = std::move(constant);
  return value;
}

void Graph::add_output(Value value) {
  require(&value.graph() == this, "an output belongs to another graph");
  value.data().uses.push_back({nullptr, static_cast<int>(outputs_.size())});
  outputs_.push_back(value);
}

std::vector<Value> Graph::add(const Op& op, std::vector<Value> operands) {
  while (!operands.empty() && !operands.back()) operands.pop_back();
  const bool composite = op.kind() == Op::Kind::kComposite;
  const Traits& traits = op.traits();
  require(
      std::ssize(operands) >= traits.min_operands && std::ssize(operands) <= traits.max_operands,
      "{} cannot take {} operands", op.name(), operands.size());
  for (const Value operand : operands) {
    require((composite && !operand) || &operand.graph() == this,
            "an operand of {} belongs to another graph", op.name());
  }

  if (all_static(operands)) {
    if (composite) return add_composite(op, std::move(operands));
    if (op.kind() == Op::Kind::kPrimitive) return add_primitive(op, std::move(operands));
    if (traits.pure && all_constant(operands) && op.attributes().subgraphs().empty()) {
      std::vector<Value> results;
      for (Tensor& tensor : evaluate_now(op, operands)) {
        results.push_back(add_constant(std::move(tensor)));
      }
      return results;
    }
  }
  return add_pending(op, std::move(operands)).results();
}

Node& Graph::add_node(const Op& op, std::vector<Value> operands, Types results) {
  const auto position = nodes_.insert(cursor_, Node(op, origin_));
  Node& node = *position;
  node.position_ = position;
  node.operands_ = std::move(operands);
  for (int index = 0; const Value operand : node.operands_) {
    if (operand) operand.data().uses.push_back({&node, index});
    ++index;
  }
  for (const Type& type : results) {
    node.results_.emplace_back(add_value(type)).data().producer = &node;
  }
  return node;
}

Node& Graph::add_pending(const Op& op, std::vector<Value> operands) {
  const std::vector<Type> results(static_cast<size_t>(op.num_results()), Type::unknown());
  return add_node(op, std::move(operands), results);
}

std::vector<Value> Graph::add_primitive(const Op& op, std::vector<Value> operands) {
  std::vector<Type> types;
  for (const Value operand : operands) types.push_back(operand.type());
  const std::vector<Type> results = op.infer(types);
  require(!results.empty(), "{} has no result", op.name());
  for (const Type& type : results) {
    require(type.is_static(), "{} would give {}", op.name(), type);
    type.check();
  }

  std::vector<Constant::Ptr> constants;
  if (op.traits().pure && all_constant(operands)) {
    for (const Value operand : operands) constants.push_back(operand.constant());
    constants = Constant::derive(op, constants, results);
  }
  Node& node = add_node(op, std::move(operands), results);
  node.is_static_ = true;
  for (size_t i = 0; i < constants.size(); ++i) node.results_[i].data().constant = constants[i];
  return node.results();
}

std::vector<Value> Graph::add_composite(const Op& op, std::vector<Value> operands) {
  const Node* last_before = cursor_ == nodes_.begin() ? nullptr : &*std::prev(cursor_);
  const auto abandon = [&] {
    while (cursor_ != nodes_.begin() && &*std::prev(cursor_) != last_before) {
      erase(*std::prev(cursor_));
    }
  };
  std::vector<int> needed;
  try {
    std::vector<Value> results = op.expand(*this, operands);
    require(std::ssize(results) >= op.num_results(), "{} results are wanted, but there are {}",
            op.num_results(), results.size());
    results.resize(static_cast<size_t>(op.num_results()));
    return results;
  } catch (const NeedsValues& request) {
    needed = request.operands_behind(operands);
    abandon();
  } catch (const Error&) {
    abandon();
    throw;
  }
  if (needed.empty()) unsupported("a size depends on random numbers");
  Node& node = add_pending(op, std::move(operands));
  node.needed_ = std::move(needed);
  return node.results();
}

void Graph::set_operand(Node& node, int index, Value value) {
  Value& operand = node.operands_.at(static_cast<size_t>(index));
  remove_use(operand.data().uses, {&node, index});
  operand = value;
  value.data().uses.push_back({&node, index});
}

void Graph::replace(Value value, Value replacement) {
  require(&value.graph() == this && &replacement.graph() == this,
          "a replacement belongs to another graph");
  if (value == replacement) return;
  std::erase_if(value.data().uses, [&](const Use& use) {
    if (use.user != nullptr && use.user == replacement.producer()) return false;
    (use.user != nullptr ? use.user->operands_ : outputs_)[use.index] = replacement;
    replacement.data().uses.push_back(use);
    return true;
  });
}

void Graph::erase(Node& node) {
  if (node.is_erased_) return;
  for (const Value result : node.results_) {
    require(result.uses().empty(), "a node cannot be erased while its results are used");
  }
  for (int index = 0; const Value operand : node.operands_) {
    if (operand) remove_use(operand.data().uses, {&node, index});
    ++index;
  }
  if (cursor_ == node.position_) ++cursor_;
  node.is_erased_ = true;
  erased_.splice(erased_.end(), nodes_, node.position_);
}

void Graph::erase_unused() {
  for (auto end = nodes_.end(); end != nodes_.begin();) {
    Node& node = *std::prev(end);
    if (std::all_of(node.results_.begin(), node.results_.end(),
                    [](Value result) { return result.uses().empty(); })) {
      erase(node);
    } else {
      --end;
    }
  }
}

Value emit(const Op& op, std::vector<Value> operands) {
  require(!operands.empty(), "{} has no operands", op.name());
  Graph& graph = operands[0].graph();
  return graph.add(op, std::move(operands)).at(0);
}

}  // namespace twite
