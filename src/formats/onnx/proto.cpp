#include "formats/onnx/proto.h"

#include <unordered_set>

#include <protozero/pbf_reader.hpp>

#include "twite/error.h"

namespace twite::onnx::proto {
namespace {

using Message = protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

constexpr int kMaxNesting = 32;  // Of graphs within graphs.
constexpr size_t kMaxNodes = 1'000'000;

// A field is its number and its encoding. As in protobuf, one with another encoding is skipped.
constexpr uint32_t varint(uint32_t number) { return tag_and_type(number, Wire::varint); }
constexpr uint32_t fixed32(uint32_t number) { return tag_and_type(number, Wire::fixed32); }
constexpr uint32_t fixed64(uint32_t number) { return tag_and_type(number, Wire::fixed64); }
constexpr uint32_t sized(uint32_t number) { return tag_and_type(number, Wire::length_delimited); }

[[noreturn]] void damaged(std::string_view cause) {
  fail("the ONNX file is truncated or damaged: {}", cause);
}

std::string_view read_text(Message& m) {
  const protozero::data_view view = m.get_view();
  return {view.data(), view.size()};
}

std::string_view read_domain(Message& m) {
  const std::string_view domain = read_text(m);
  return domain == "ai.onnx" ? "" : domain;
}

// The bytes of a sized field, or of one fixed-size number.
Bytes read_bytes(Message& m) {
  if (m.wire_type() == Wire::length_delimited) return std::as_bytes(std::span(read_text(m)));
  const char* start = m.data().data();
  m.skip();
  return std::as_bytes(std::span(start, m.data().data()));
}

void read_integers(Message& m, std::vector<int64_t>& values) {
  if (m.wire_type() == Wire::varint) return values.push_back(m.get_int64());
  for (const int64_t value : m.get_packed_int64()) values.push_back(value);
}

void read_reals(Message& m, std::vector<float>& values) {
  if (m.wire_type() == Wire::fixed32) return values.push_back(m.get_float());
  for (const float value : m.get_packed_float()) values.push_back(value);
}

// clang-format off
Entry read_entry(Message m) {
  Entry entry;
  while (m.next()) switch (m.tag_and_type()) {
    case sized(1): entry.first = read_text(m); break;
    case sized(2): entry.second = read_text(m); break;
    default: m.skip();
  }
  return entry;
}

Tensor read_tensor(Message m) {
  Tensor tensor;
  while (m.next()) switch (m.tag_and_type()) {
    case varint(1): case sized(1): read_integers(m, tensor.dims); break;
    case varint(2): tensor.data_type = m.get_int64(); break;
    case fixed32(4): case sized(4): case sized(9): case fixed64(10): case sized(10):
      tensor.pieces.push_back(read_bytes(m)); break;
    case varint(5): case sized(5): case varint(7): case sized(7): case varint(11): case sized(11):
      read_integers(m, tensor.integers); break;
    case sized(8): tensor.name = read_text(m); break;
    case sized(13): tensor.external_data.push_back(read_entry(m.get_message())); break;
    case varint(14): tensor.is_external = m.get_int64() == 1; break;
    default: m.skip();
  }
  return tensor;
}

Tensor read_sparse_tensor(Message m) {
  Tensor tensor{.sparse = std::vector<Tensor>(2)};
  while (m.next()) switch (m.tag_and_type()) {
    case sized(1): tensor.sparse[0] = read_tensor(m.get_message()); break;
    case sized(2): tensor.sparse[1] = read_tensor(m.get_message()); break;
    case varint(3): case sized(3): read_integers(m, tensor.dims); break;
    default: m.skip();
  }
  tensor.name = tensor.sparse[0].name;
  tensor.data_type = tensor.sparse[0].data_type;
  return tensor;
}

std::vector<int64_t> read_shape(Message m) {
  std::vector<int64_t> dims;
  while (m.next(1, Wire::length_delimited)) {
    Message dim = m.get_message();
    dims.push_back(dim.next(1, Wire::varint) ? dim.get_int64() : -1);
  }
  return dims;
}

void read_type(Message type, ValueInfo& info) {
  const bool is_declared = type.length() > 0;
  if (!type.next(1, Wire::length_delimited)) {
    info.is_tensor = !is_declared;
    return;
  }
  for (Message m = type.get_message(); m.next();) switch (m.tag_and_type()) {
    case varint(1): info.data_type = m.get_int64(); break;
    case sized(2): info.dims = read_shape(m.get_message()); break;
    default: m.skip();
  }
}

ValueInfo read_value_info(Message m) {
  ValueInfo info;
  while (m.next()) switch (m.tag_and_type()) {
    case sized(1): info.name = read_text(m); break;
    case sized(2): read_type(m.get_message(), info); break;
    default: m.skip();
  }
  return info;
}

Graph read_graph(Message m, int depth);

Attribute read_attribute(Message m, int depth) {
  enum { kFloat = 1, kInt = 2, kString = 3 };
  Attribute a;
  int64_t type = 0;
  while (m.next()) switch (m.tag_and_type()) {
    case sized(1): a.name = read_text(m); break;
    case fixed32(2): case fixed32(7): case sized(7): read_reals(m, a.reals); break;
    case varint(3): case varint(8): case sized(8): read_integers(m, a.integers); break;
    case sized(4): case sized(9): a.strings.push_back(read_text(m)); break;
    case sized(5): case sized(10): a.tensors.push_back(read_tensor(m.get_message())); break;
    case sized(6): case sized(11): a.graphs.push_back(read_graph(m.get_message(), depth + 1)); break;
    case varint(20): type = m.get_int64(); break;
    case sized(21): a.reference = read_text(m); break;
    case sized(22): case sized(23): a.tensors.push_back(read_sparse_tensor(m.get_message())); break;
    default: m.skip();
  }
  // Writers that follow proto3 leave a zero out.
  if (type == kFloat) a.reals.resize(1);
  if (type == kInt) a.integers.resize(1);
  if (type == kString) a.strings.resize(1);
  return a;
}

Node read_node(Message m, int depth) {
  Node node;
  while (m.next()) switch (m.tag_and_type()) {
    case sized(1): node.inputs.push_back(read_text(m)); break;
    case sized(2): node.outputs.push_back(read_text(m)); break;
    case sized(3): node.name = read_text(m); break;
    case sized(4): node.op_type = read_text(m); break;
    case sized(5): node.attributes.push_back(read_attribute(m.get_message(), depth)); break;
    case sized(7): node.domain = read_domain(m); break;
    case sized(8): node.overload = read_text(m); break;
    default: m.skip();
  }
  for (Names* names : {&node.inputs, &node.outputs}) {
    while (!names->empty() && names->back().empty()) names->pop_back();
  }
  return node;
}

Graph read_graph(Message m, int depth) {
  require(depth <= kMaxNesting, "graphs are nested more than {} deep", kMaxNesting);
  Graph graph;
  while (m.next()) switch (m.tag_and_type()) {
    case sized(1):
      require(graph.nodes.size() < kMaxNodes, "a graph has more than {} nodes", kMaxNodes);
      graph.nodes.push_back(read_node(m.get_message(), depth));
      break;
    case sized(5): graph.initializers.push_back(read_tensor(m.get_message())); break;
    case sized(11): graph.inputs.push_back(read_value_info(m.get_message())); break;
    case sized(12): graph.outputs.push_back(read_value_info(m.get_message())); break;
    case sized(15): graph.initializers.push_back(read_sparse_tensor(m.get_message())); break;
    default: m.skip();
  }
  // Older writers list a graph's weights among its inputs too.
  std::unordered_set<std::string_view> weights;
  for (const Tensor& tensor : graph.initializers) weights.insert(tensor.name);
  std::erase_if(graph.inputs, [&](const ValueInfo& input) { return weights.contains(input.name); });
  return graph;
}

Opset read_opset(Message m) {
  Opset opset;
  while (m.next()) switch (m.tag_and_type()) {
    case sized(1): opset.domain = read_domain(m); break;
    case varint(2): opset.version = m.get_int64(); break;
    default: m.skip();
  }
  return opset;
}

Function read_function(Message m) {
  Function function;
  while (m.next()) switch (m.tag_and_type()) {
    case sized(1): function.name = read_text(m); break;
    case sized(4): function.body.inputs.push_back({read_text(m)}); break;
    case sized(5): function.body.outputs.push_back({read_text(m)}); break;
    case sized(7): function.body.nodes.push_back(read_node(m.get_message(), 0)); break;
    case sized(9): function.opsets.push_back(read_opset(m.get_message())); break;
    case sized(10): function.domain = read_domain(m); break;
    case sized(11): function.defaults.push_back(read_attribute(m.get_message(), 0)); break;
    case sized(13): function.overload = read_text(m); break;
    default: m.skip();
  }
  return function;
}

Model read_model(Message m) {
  Model model;
  while (m.next()) switch (m.tag_and_type()) {
    case sized(7): model.graph = read_graph(m.get_message(), 0); break;
    case sized(8): model.opsets.push_back(read_opset(m.get_message())); break;
    case sized(25): model.functions.push_back(read_function(m.get_message())); break;
    default: m.skip();
  }
  return model;
}
// clang-format on

}  // namespace

Model parse(Bytes file) {
  try {
    Model model = read_model({reinterpret_cast<const char*>(file.data()), file.size()});
    // A cut between two fields leaves a well-formed message.
    if (model.graph.outputs.empty()) damaged("it has no graph with outputs");
    if (model.opsets.empty()) damaged("it names no operator set");
    return model;
  } catch (const protozero::end_of_buffer_exception&) {
    damaged("a field runs past the end of the data");
  } catch (const protozero::exception&) {
    damaged("a field is not valid protobuf");
  }
}

}  // namespace twite::onnx::proto
