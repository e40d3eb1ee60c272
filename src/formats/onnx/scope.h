// Turns the nodes of one ONNX graph into layers, keeping track of what each name stands for.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>

#include "formats/importer.h"
#include "formats/onnx/functions.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/tensors.h"

namespace twite::onnx {

class Scope {
 public:
  // What all the scopes of a model share.
  struct Context {
    Importer& importer;
    Tensors tensors;
    Functions functions;
  };

  // The scope of a model's main graph.
  Scope(Context& context, const proto::Model& model);

  Tensors& tensors() const { return context_.tensors; }
  int64_t opset(std::string_view domain) const;  // Zero if the model does not import it.

  void define(std::string_view name, Value value);
  Value lookup(std::string_view name, bool may_widen = false);
  bool is_narrow(std::string_view name) const;  // Whether it is an initializer of a NarrowType.
  void add_nodes();

  // A subgraph of `node`. It takes its own inputs, then the node's captured_names(), all of
  // unknown type until it is specialised.
  std::shared_ptr<const Graph> subgraph(const proto::Node& node, const proto::Graph& body) const;

 private:
  // An initializer is read on first use, so that one that nothing needs cannot block the model.
  struct Binding {
    Value value;
    const proto::Tensor* initializer = nullptr;
  };

  Scope(Context& context, Graph& graph, const proto::Graph& body, const Scope* outer);

  void add(const proto::Node& node);
  std::vector<Value> add_function(const proto::Function& function, const proto::Node& caller,
                                  const std::string& name, Values operands);

  Context& context_;
  Graph& graph_;
  const proto::Graph& body_;
  const Scope* outer_;  // Whose node owns this subgraph, or calls this function.
  const proto::Function* function_ = nullptr;
  std::span<const proto::Opset> opsets_;  // Where they differ from the outer scope's.
  std::string prefix_;                    // Of layers' names: the calls that led here.
  std::unordered_map<std::string_view, Binding> bindings_;
};

}  // namespace twite::onnx
