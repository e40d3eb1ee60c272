#include "formats/onnx/operators.h"

#include "formats/onnx/import.h"
#include "formats/registry.h"
#include "twite/ops/composite.h"

namespace twite::onnx {
namespace {

// Earlier sets broadcast by other rules.
constexpr int64_t kOldestOpset = 7;

CustomLayer custom_layer(const proto::Node& node) {
  CustomLayer layer{.results = std::vector(node.outputs.size(), Type::unknown())};
  for (const proto::Attribute& stored : node.attributes) {
    CustomLayer::Attribute& attribute = layer.attributes[std::string(stored.name)];
    attribute.integers = stored.integers;
    attribute.reals.assign(stored.reals.begin(), stored.reals.end());
    attribute.reals.insert(attribute.reals.end(), stored.integers.begin(), stored.integers.end());
    attribute.strings.assign(stored.strings.begin(), stored.strings.end());
  }
  return layer;
}

}  // namespace

Operators::Operators() {
  for (const auto add_family :
       {add_attention,    add_blocks,     add_constants,      add_control,    add_elementwise,
        add_indexing,     add_movement,   add_normalizations, add_packing,    add_products,
        add_quantization, add_random,     add_recurrent,      add_reductions, add_resizing,
        add_sampling,     add_scattering, add_searching,      add_sequences,  add_signals,
        add_windows}) {
    add_family(*this);
  }
  add_microsoft_attention(*this);
  add_microsoft_fused(*this);
  add_microsoft_quantized(*this);
}

void Operators::add(std::string_view name, Arity arity, Reader reader) {
  entries_.emplace(name, Entry{arity, std::move(reader)});
}

void Operators::add(std::string_view name, Arity arity, Value (*lower)(In)) {
  add(name, arity, [lower](Call&) { return lower; });
}

const Operators& Operators::table() {
  static const Operators instance;
  return instance;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const auto& entry : Operators::table().entries_) names.emplace_back(entry.first);
  return names;
}

Op Operators::read(const proto::Node& node, const Scope& scope) {
  const std::string name = qualified_name(node);
  if (std::optional<Op> op = make_registered(name, [&] { return custom_layer(node); })) return *op;
  const auto found = table().entries_.find(name);
  if (found == table().entries_.end()) unsupported(kUnknownOperator);
  Call call(node, scope);
  if (node.domain.empty() && call.opset() < kOldestOpset) {
    unsupported("opsets before {} are not supported; onnx.version_converter upgrades a model",
                kOldestOpset);
  }
  const auto& [arity, reader] = found->second;
  if (std::ssize(node.inputs) > arity.inputs) {
    unsupported("{} inputs; supported are at most {}", node.inputs.size(), arity.inputs);
  }
  if (std::ssize(node.outputs) > arity.outputs) {
    unsupported("{} outputs; supported are at most {}", node.outputs.size(), arity.outputs);
  }

  Lowering lower = reader(call);
  call.require_all_read();
  return ops::Composite{name, call.num_outputs(),
                        [lower = std::move(lower)](Graph& graph, Values operands) {
                          std::vector<Value> values = lower({graph, operands}).values;

                          for (const Value value : values)
                            require(bool(value), "an input is missing");
                          return values;
                        }};
}

std::string qualified_name(const proto::Node& node) {
  return node.domain.empty() ? std::string(node.op_type)
                             : formatted("{}.{}", node.domain, node.op_type);
}

}  // namespace twite::onnx
