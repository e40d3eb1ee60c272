#include "formats/onnx/scope.h"

#include "formats/onnx/operators.h"
#include "formats/onnx/order.h"
#include "formats/onnx/tensors.h"

namespace twite::onnx {

Scope::Scope(Importer& importer, const Source& source, std::span<const proto::Opset> opsets,
             Graph& graph, const proto::Graph& body)
    : importer_(importer), source_(source), opsets_(opsets), graph_(graph), body_(body) {
  for (const proto::Tensor& tensor : body.initializers) bind(tensor.name, {{}, &tensor});
}

int64_t Scope::opset(std::string_view domain) const {
  int64_t version = 0;
  for (const proto::Opset& opset : opsets_) {
    if (opset.domain == domain) version = std::max(version, opset.version);
  }
  return version;
}

void Scope::bind(std::string_view name, Binding binding) {
  if (!bindings_.emplace(name, binding).second) fail("{} is defined twice", in_quotes(name));
}

Value Scope::lookup(std::string_view name) {
  if (const auto local = bindings_.find(name); local != bindings_.end()) {
    auto& [value, initializer] = local->second;
    if (!value) value = graph_.add_constant(to_constant(*initializer, source_));
    return value;
  }
  const auto outer = captured_.find(name);
  if (outer == captured_.end()) fail("nothing defines {}", in_quotes(name));
  return outer->second;
}

void Scope::add_nodes() {
  for (const proto::Node* node : running_order(body_)) {
    if (!node->outputs.empty()) add(*node);
  }
}

void Scope::add(const proto::Node& node) {
  const std::string type = qualified_name(node);
  const Layer layer{std::string(node.name.empty() ? node.outputs.back() : node.name),
                    node.domain.empty() ? formatted("{}, opset {}", type, opset("")) : type};

  std::vector<Value> operands;
  std::string obstacle;
  try {
    for (const std::string_view name : names_read(node)) {
      operands.push_back(name.empty() ? Value() : lookup(name));
    }
  } catch (const Unsupported& error) {
    obstacle = error.what();
  } catch (const Error&) {
    rethrow_within(to_string(layer));
  }

  const std::vector<Type> declared(node.outputs.size(), Type::unknown());
  const auto results = importer_.add_layer(graph_, type, layer, operands, declared, [&] {
    if (!obstacle.empty()) throw Unsupported(obstacle);
    return Operators::read(node, *this);
  });
  for (size_t i = 0; i < results.size(); ++i) {
    if (!node.outputs[i].empty()) define(node.outputs[i], results[i]);
  }
}

std::shared_ptr<const Graph> Scope::subgraph(const proto::Node& node,
                                             const proto::Graph& body) const {
  const auto graph = std::make_shared<Graph>();
  Scope inner(importer_, source_, opsets_, *graph, body);
  for (const proto::ValueInfo& input : body.inputs) {
    inner.define(input.name, graph->add_input(Type::unknown()));
  }
  for (const std::string_view name : captured_names(node)) {
    inner.captured_[name] = graph->add_input(Type::unknown());
  }
  inner.add_nodes();
  for (const proto::ValueInfo& output : body.outputs) graph->add_output(inner.lookup(output.name));
  return graph;
}

}  // namespace twite::onnx
