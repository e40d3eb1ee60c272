#include "formats/onnx/call.h"

#include "formats/onnx/scope.h"
#include "formats/onnx/tensors.h"

namespace twite::onnx {

using proto::Attribute;

Call::Call(const proto::Node& node, const Scope& scope)
    : node_(node), scope_(scope), read_(node.attributes.size()) {}

int64_t Call::opset() const { return scope_.opset(node_.domain); }

bool Call::is_narrow(size_t input) const {
  return input < node_.inputs.size() && scope_.is_narrow(node_.inputs[input]);
}

bool Call::has(std::string_view name) const {
  return std::any_of(node_.attributes.begin(), node_.attributes.end(),
                     [&](const Attribute& attribute) { return attribute.name == name; });
}

const Attribute* Call::find(std::string_view name) {
  for (size_t i = 0; i < read_.size(); ++i) {
    if (node_.attributes[i].name != name) continue;
    read_[i] = true;
    return &node_.attributes[i];
  }
  return nullptr;
}

template <class T>
const std::vector<T>* Call::list(std::string_view name, std::vector<T> Attribute::* field) {
  const Attribute* a = find(name);
  if (a == nullptr) return nullptr;
  const size_t values = a->integers.size() + a->reals.size() + a->strings.size() +
                        a->tensors.size() + a->graphs.size();
  require((a->*field).size() == values, "attribute {} has the wrong type", in_quotes(name));
  return &(a->*field);
}

template <class T>
T Call::single(std::string_view name, std::vector<T> Attribute::* field,
               std::optional<T> fallback) {
  const std::vector<T>* values = list(name, field);
  if (values == nullptr) {
    if (!fallback) fail("attribute {} is missing", in_quotes(name));
    return *fallback;
  }
  require(values->size() == 1, "attribute {} must hold one value", in_quotes(name));
  return values->front();
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) {
  return single(name, &Attribute::integers, fallback);
}

float Call::real(std::string_view name, std::optional<float> fallback) {
  return single(name, &Attribute::reals, fallback);
}

std::string_view Call::text(std::string_view name, std::optional<std::string_view> fallback) {
  return single(name, &Attribute::strings, fallback);
}

Constant::Ptr Call::tensor(std::string_view name) {
  return scope_.tensors().constant(single(name, &Attribute::tensors, {}));
}

std::shared_ptr<const Graph> Call::subgraph(std::string_view name) {
  return scope_.subgraph(node_, graph(name));
}

const proto::Graph& Call::graph(std::string_view name) {
  const auto* graphs = list(name, &Attribute::graphs);
  require(graphs != nullptr, "attribute {} is missing", in_quotes(name));
  require(graphs->size() == 1, "attribute {} must hold one value", in_quotes(name));
  return graphs->front();
}

DType Call::dtype(std::string_view name) {
  const int64_t data_type = integer(name, 0);
  return data_type == 0 ? DType::kUnknown : to_dtype(data_type);
}

std::vector<int64_t> Call::integers(std::string_view name) {
  const auto* values = list(name, &Attribute::integers);
  return values != nullptr ? *values : std::vector<int64_t>();
}

std::vector<float> Call::reals(std::string_view name) {
  const auto* values = list(name, &Attribute::reals);
  return values != nullptr ? *values : std::vector<float>();
}

proto::Names Call::texts(std::string_view name) {
  const auto* values = list(name, &Attribute::strings);
  return values != nullptr ? *values : proto::Names();
}

int Call::position(std::string_view name, std::initializer_list<std::string_view> options) {
  const std::string_view value = text(name, *options.begin());
  std::string supported;
  for (const std::string_view& option : options) {
    if (option == value) return static_cast<int>(&option - options.begin());
    if (!supported.empty()) supported += &option + 1 == options.end() ? " and " : ", ";
    supported += in_quotes(option);
  }
  unsupported("{} {}; supported are {}", name, in_quotes(value), supported);
}

void Call::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) find(name);
}

void Call::require_all_read() const {
  for (size_t i = 0; i < read_.size(); ++i) {
    const std::string_view name = node_.attributes[i].name;
    if (read_[i] || name.starts_with("__")) continue;  // ONNX leaves such names to tools' notes.
    unsupported("attribute {} is not supported", in_quotes(name));
  }
}

}  // namespace twite::onnx
