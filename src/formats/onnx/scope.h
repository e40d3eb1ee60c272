// Turns the nodes of one ONNX graph into layers, keeping track of what each name stands for.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>

#include "formats/importer.h"
#include "formats/onnx/proto.h"

namespace twite::onnx {

class Scope {
 public:
  Scope(Importer& importer, const Source& source, std::span<const proto::Opset> opsets,
        Graph& graph, const proto::Graph& body);

  const Source& source() const { return source_; }
  int64_t opset(std::string_view domain) const;  // Zero if the model does not import it.

  bool has(std::string_view name) const { return bindings_.contains(name); }
  void define(std::string_view name, Value value) { bind(name, {value}); }
  Value lookup(std::string_view name);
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

  void bind(std::string_view name, Binding binding);
  void add(const proto::Node& node);

  Importer& importer_;
  const Source& source_;
  std::span<const proto::Opset> opsets_;
  Graph& graph_;
  const proto::Graph& body_;
  std::unordered_map<std::string_view, Binding> bindings_;
  std::unordered_map<std::string_view, Value> captured_;
};

}  // namespace twite::onnx
