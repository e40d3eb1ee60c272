// From a graph of builtins to the file's tensors and operators.
#include <algorithm>
#include <utility>

#include "formats/tflite/write/subgraph.h"

namespace twite::tflite::writer {
namespace {

// Two to a byte, the first in the low half.
std::vector<std::byte> nibbles(std::span<const std::byte> bytes) {
  std::vector<std::byte> packed((bytes.size() + 1) / 2);
  for (size_t i = 0; i < bytes.size(); ++i) {
    packed[i / 2] |= (bytes[i] & std::byte{15}) << (i % 2 * 4);
  }
  return packed;
}

uint32_t buffer_of(Program& program, Value value, const TensorNote& note) {
  if (!value.constant() || note.is_variable) return 0;
  const Tensor data = value.constant()->load();
  if (note.type == schema::TensorType::INT4) return program.buffer(nibbles(data.bytes()));
  return program.buffer(data.bytes());
}

Offset<schema::QuantizationParameters> parameters(Builder& builder, const Quantization* q) {
  if (q == nullptr) return {};
  const std::vector<int64_t> zero_points(q->zero_points.begin(), q->zero_points.end());
  return schema::CreateQuantizationParametersDirect(builder, nullptr, nullptr, &q->scales,
                                                    &zero_points, {}, {}, q->axis);
}

Offset<schema::Tensor> store_tensor(Program& program, Value value, const TensorNote& note) {
  std::vector<int32_t> shape;
  for (const int64_t size : value.shape()) {
    if (!std::in_range<int32_t>(size)) unsupported("{} is too large for the format", value.type());
    shape.push_back(static_cast<int32_t>(size));
  }
  Builder& builder = program.builder();
  Offset<flatbuffers::Vector<int32_t>> signature;
  if (note.varying_axis) {
    shape[*note.varying_axis] = -1;
    signature = builder.CreateVector(shape);
    shape[*note.varying_axis] = 1;
  }
  const uint32_t buffer = buffer_of(program, value, note);
  const auto quantization =
      parameters(builder, note.quantization ? &*note.quantization : value.element().quantization());
  const auto name = builder.CreateString(note.name);
  return schema::CreateTensor(builder, builder.CreateVector(shape),
                              note.type.value_or(tensor_type(value.dtype())), buffer, name,
                              quantization, note.is_variable, {}, signature, true);
}

// Last first, so that of a layer's steps the one that gives its result has its plain name.
std::vector<const Node*> name_needed_nodes(Subgraph& subgraph, Values outputs) {
  std::vector<bool> is_needed(subgraph.graph().num_values());
  std::vector<bool> is_named(is_needed.size());
  const auto name = [&](Value value, const std::string& fallback) {
    if (is_named[value.id()]) return;
    is_named[value.id()] = true;
    std::string& given = subgraph.note(value).name;
    given = subgraph.program().unique_name(given.empty() ? fallback : given);
  };
  for (const Value input : subgraph.graph().inputs()) name(input, "input");
  for (const Value output : outputs) {
    name(output, "output");
    is_needed[output.id()] = true;
  }
  std::vector<const Node*> needed;
  const std::list<Node>& nodes = subgraph.graph().nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const auto* op = node->as<Builtin>();
    const bool is_used = std::any_of(node->results().begin(), node->results().end(),
                                     [&](Value result) { return is_needed[result.id()]; });
    if (op == nullptr || !(is_used || op->results.empty())) continue;
    needed.push_back(&*node);
    const std::vector<Layer>& layers = node->origin()->layers;
    const std::string layer = layers.empty() || layers[0].name.empty() ? "step" : layers[0].name;
    for (size_t i = 0; i < op->results.size(); ++i) name(node->result(i), layer);
    for (const Value operand : node->operands()) {
      is_needed[operand.id()] = true;
      if (operand.constant()) name(operand, layer + "/constant");
    }
  }
  std::reverse(needed.begin(), needed.end());
  return needed;
}

}  // namespace

Program::StoredSubgraph store(Subgraph& subgraph, Values outputs, const std::string& name) {
  Program& program = subgraph.program();
  Builder& builder = program.builder();
  const std::vector<const Node*> nodes = name_needed_nodes(subgraph, outputs);

  std::vector<Offset<schema::Tensor>> tensors;
  std::vector<int32_t> index_of(subgraph.graph().num_values(), -1);
  const auto indices = [&](Values values) {
    std::vector<int32_t> result;
    for (const Value value : values) {
      if (index_of[value.id()] < 0) {
        index_of[value.id()] = static_cast<int32_t>(tensors.size());
        tensors.push_back(store_tensor(program, value, subgraph.note(value)));
      }
      result.push_back(index_of[value.id()]);
    }
    return result;
  };

  Program::StoredSubgraph stored{.inputs = indices(subgraph.graph().inputs())};
  std::vector<Offset<schema::Operator>> operators;
  for (const Node* node : nodes) {
    const Builtin& op = *node->as<Builtin>();
    std::vector<int32_t> in = indices(node->operands());
    for (int64_t i = 0; i < std::ssize(op.present); ++i) {
      if (!op.present[i]) in.insert(in.begin() + i, -1);
    }
    const std::vector<int32_t> out = indices(Values(node->results()).first(op.results.size()));
    const Offset<void> table = op.options.build ? op.options.build(builder) : Offset<void>();
    if (node->origin()->exact) program.mark_exact(subgraph.index(), operators.size());
    operators.push_back(schema::CreateOperatorDirect(
        builder, program.operator_code(op.code, op.version(*node), op.custom_name), &in, &out,
        op.options.tag, table, op.custom_options.empty() ? nullptr : &op.custom_options));
  }
  stored.outputs = indices(outputs);
  stored.table = schema::CreateSubGraphDirect(builder, &tensors, &stored.inputs, &stored.outputs,
                                              &operators, name.c_str());
  return stored;
}

}  // namespace twite::tflite::writer
