#include "formats/onnx/import.h"

#include <unordered_map>

#include "formats/onnx/operators.h"
#include "formats/onnx/order.h"
#include "formats/onnx/tensors.h"

namespace twite::onnx {
namespace {

// Turns the nodes of one ONNX graph into layers, keeping track of what each name stands for.
class Scope {
 public:
  Scope(Importer& importer, Graph& graph, const Source& source,
        std::span<const proto::Opset> opsets)
      : importer_(importer), graph_(graph), source_(source) {
    for (const proto::Opset& opset : opsets) opsets_[opset.domain] = opset.version;
  }

  bool has(std::string_view name) const { return bindings_.contains(name); }
  void define(std::string_view name, Value value) { bind(name, {value}); }
  void define(const proto::Tensor& initializer) { bind(initializer.name, {{}, &initializer}); }

  // An initializer is read on first use, so that one that nothing needs cannot block the model.
  Value lookup(std::string_view name) {
    const auto found = bindings_.find(name);
    if (found == bindings_.end()) fail("nothing defines {}", in_quotes(name));
    auto& [value, initializer] = found->second;
    if (!value) value = graph_.add_constant(to_constant(*initializer, source_));
    return value;
  }

  void add(const proto::Node& node) {
    if (node.outputs.empty()) return;
    const std::string type = qualified_name(node);
    const int64_t opset = opsets_[node.domain];
    const Layer layer{std::string(node.name.empty() ? node.outputs.back() : node.name),
                      node.domain.empty() ? formatted("{}, opset {}", type, opset) : type};

    std::vector<Value> operands;
    std::string obstacle;
    try {
      for (const auto name : node.inputs) operands.push_back(name.empty() ? Value() : lookup(name));
    } catch (const Unsupported& error) {
      obstacle = error.what();
    } catch (const Error&) {
      rethrow_within(to_string(layer));
    }

    const std::vector<Type> declared(node.outputs.size(), Type::unknown());
    const auto results = importer_.add_layer(graph_, type, layer, operands, declared, [&] {
      if (!obstacle.empty()) throw Unsupported(obstacle);
      return Operators::read(node, opset, source_);
    });
    for (size_t i = 0; i < results.size(); ++i) {
      if (!node.outputs[i].empty()) define(node.outputs[i], results[i]);
    }
  }

 private:
  struct Binding {
    Value value;
    const proto::Tensor* initializer = nullptr;
  };

  void bind(std::string_view name, Binding binding) {
    if (!bindings_.emplace(name, binding).second) fail("{} is defined twice", in_quotes(name));
  }

  Importer& importer_;
  Graph& graph_;
  const Source& source_;
  std::unordered_map<std::string_view, int64_t> opsets_;
  std::unordered_map<std::string_view, Binding> bindings_;
};

// An input or output of a type that Twite lacks blocks the model, as an operator would.
TensorInfo describe(const proto::ValueInfo& value, const std::string& role, Model& model) {
  TensorInfo info{std::string(value.name), Type::unknown()};
  const Layer layer{info.name, role};
  try {
    if (role == "input" || value.data_type != 0) info.type = to_type(value);
  } catch (const Unsupported& error) {
    model.blockers.push_back({layer, error.what()});
  } catch (const Error&) {
    rethrow_within(to_string(layer));
  }
  info.default_shape = info.type.shape;
  return info;
}

}  // namespace

bool recognizes(std::span<const std::byte> file) {
  // Protobuf writes fields in order, so a model starts with its small, positive IR version. The
  // next field is the producer, the domain, the model's version, its description or the graph.
  constexpr std::string_view kSecondTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  const auto at = [&](size_t i) { return static_cast<signed char>(file[i]); };
  return !file.empty() && at(0) == 0x08 && (file.size() < 2 || at(1) > 0) &&
         (file.size() < 3 || kSecondTags.find(at(2)) != std::string_view::npos);
}

Model import(const Source& source, const LoadOptions& options) {
  const proto::Model file = proto::parse(source.file.bytes);
  Importer importer("onnx", options);
  Scope scope(importer, importer.graph(), source, file.opsets);

  for (const proto::Tensor& initializer : file.graph.initializers) scope.define(initializer);
  for (const proto::ValueInfo& input : file.graph.inputs) {
    if (scope.has(input.name)) continue;  // Older writers list their weights as inputs too.
    scope.define(input.name, importer.add_input(describe(input, "input", importer.model())));
  }
  for (const proto::Node* node : running_order(file.graph)) scope.add(*node);
  for (const proto::ValueInfo& output : file.graph.outputs) {
    importer.add_output(describe(output, "output", importer.model()), scope.lookup(output.name));
  }
  return std::move(importer).finish();
}

}  // namespace twite::onnx
