#include "formats/onnx/scope.h"

#include <unordered_set>

#include "formats/onnx/narrow.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/order.h"

namespace twite::onnx {
namespace {

constexpr int kMaxDepth = 100;  // Of subgraphs and function calls together.

// Whether a node's results follow from the values of its inputs, whatever their type's range.
bool takes_narrow_inputs(const proto::Node& node) {
  return node.op_type == "Cast" || node.op_type == "DequantizeLinear" ||
         node.op_type == "GatherBlockQuantized";
}

}  // namespace

Scope::Scope(Context& context, const proto::Model& model)
    : Scope(context, context.importer.graph(), model.graph, nullptr) {
  opsets_ = model.opsets;
}

Scope::Scope(Context& context, Graph& graph, const proto::Graph& body, const Scope* outer)
    : context_(context), graph_(graph), body_(body), outer_(outer) {
  int depth = 0;
  for (const Scope* scope = outer; scope != nullptr; scope = scope->outer_) ++depth;
  require(depth <= kMaxDepth, "graphs and functions are nested more than {} deep", kMaxDepth);
  if (outer != nullptr) prefix_ = outer->prefix_;
  // Of two initializers with one name, the later counts, as in ONNX Runtime.
  for (const proto::Tensor& tensor : body.initializers) bindings_[tensor.name] = {{}, &tensor};
}

int64_t Scope::opset(std::string_view domain) const {
  int64_t version = 0;
  for (const proto::Opset& opset : opsets_) {
    if (opset.domain == domain) version = std::max(version, opset.version);
  }
  return version == 0 && outer_ != nullptr ? outer_->opset(domain) : version;
}

void Scope::define(std::string_view name, Value value) {
  if (!bindings_.emplace(name, Binding{value}).second) fail("{} is defined twice", in_quotes(name));
}

Value Scope::lookup(std::string_view name, bool may_widen) {
  const auto found = bindings_.find(name);
  if (found == bindings_.end()) fail("nothing defines {}", in_quotes(name));
  auto& [value, initializer] = found->second;
  if (initializer != nullptr && !may_widen && NarrowType::find(initializer->data_type) != nullptr) {
    unsupported("tensor {} is {}, which can only be dequantized or cast", in_quotes(name),
                type_name(initializer->data_type));
  }
  if (!value) value = graph_.add_constant(tensors().widened(*initializer));
  return value;
}

bool Scope::is_narrow(std::string_view name) const {
  const auto found = bindings_.find(name);
  const proto::Tensor* tensor = found == bindings_.end() ? nullptr : found->second.initializer;
  if (tensor != nullptr) return NarrowType::find(tensor->data_type) != nullptr;
  return outer_ != nullptr && function_ == nullptr && outer_->is_narrow(name);
}

void Scope::add_nodes() {
  for (const proto::Node* node : running_order(body_)) {
    if (!node->outputs.empty()) add(*node);
  }
}

void Scope::add(const proto::Node& node) {
  const std::string type = qualified_name(node);
  const Layer layer{prefix_ + std::string(node.name.empty() ? node.outputs.back() : node.name),
                    node.domain.empty() ? formatted("{}, opset {}", type, opset("")) : type};
  const proto::Function* function = context_.functions.called_by(node);

  std::vector<Value> operands;
  std::vector<Value> results;
  std::string obstacle;
  try {
    const bool may_widen = function == nullptr && takes_narrow_inputs(node);
    for (const std::string_view name : names_read(node)) {
      const bool is_captured = operands.size() >= node.inputs.size();
      operands.push_back(name.empty() ? Value() : lookup(name, may_widen || is_captured));
    }
    if (function != nullptr) results = add_function(*function, node, layer.name, operands);
  } catch (const Unsupported& error) {
    obstacle = error.what();
  } catch (const Error&) {
    rethrow_within(to_string(layer));
  }

  if (results.empty()) {
    const std::vector<Type> declared(node.outputs.size(), Type::unknown());
    results = context_.importer.add_layer(graph_, type, layer, operands, declared, [&] {
      if (!obstacle.empty()) throw Unsupported(obstacle);
      return Operators::read(node, *this);
    });
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    define(node.outputs[i], results[i]);
    if (outer_ == nullptr) context_.importer.model().tensors.emplace(node.outputs[i], results[i]);
  }
}

// The function's nodes become layers of the caller's graph.
std::vector<Value> Scope::add_function(const proto::Function& function, const proto::Node& caller,
                                       const std::string& name, Values operands) {
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    require(scope->function_ != &function, "the function calls itself");
  }
  const proto::Graph body = context_.functions.instantiate(function, caller);
  Scope inner(context_, graph_, body, this);
  inner.function_ = &function;
  inner.opsets_ = function.opsets;
  inner.prefix_ = name + "/";
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i]) inner.define(body.inputs[i].name, operands[i]);
  }
  inner.add_nodes();
  std::vector<Value> results(caller.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!caller.outputs[i].empty()) results[i] = inner.lookup(body.outputs[i].name);
  }
  return results;
}

std::shared_ptr<const Graph> Scope::subgraph(const proto::Node& node,
                                             const proto::Graph& body) const {
  const auto graph = std::make_shared<Graph>();
  Scope inner(context_, *graph, body, this);
  for (const proto::ValueInfo& input : body.inputs) {
    inner.define(input.name, graph->add_input(Type::unknown()));
  }
  // The list serves all of the node's subgraphs, so this one may have its own use for a name.
  std::unordered_set<std::string_view> own;
  for (const proto::Node& n : body.nodes) own.insert(n.outputs.begin(), n.outputs.end());
  for (const std::string_view name : captured_names(node)) {
    const Binding binding{graph->add_input(Type::unknown()), bindings_.at(name).initializer};
    if (!own.contains(name)) inner.bindings_.emplace(name, binding);
  }
  inner.add_nodes();
  for (const proto::ValueInfo& output : body.outputs) graph->add_output(inner.lookup(output.name));
  return graph;
}

}  // namespace twite::onnx
