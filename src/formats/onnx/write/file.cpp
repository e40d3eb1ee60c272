#include "formats/onnx/write/file.h"

#include <algorithm>

#include <protozero/pbf_writer.hpp>

#include "formats/onnx/tensors.h"

namespace twite::onnx {
namespace {

using Message = protozero::pbf_writer;

constexpr size_t kMaxFileBytes = INT32_MAX;  // Protobuf's limit.
constexpr int64_t kInt4 = 22;

// The operators that are younger than opset 13.
constexpr std::pair<std::string_view, int64_t> kIntroduced[] = {
    {"HardSwish", 14},  {"DFT", 17},       {"LayerNormalization", 17}, {"BitwiseAnd", 18},
    {"BitwiseNot", 18}, {"BitwiseOr", 18}, {"BitwiseXor", 18}};

int64_t ir_version(int64_t opset) {
  return opset >= 21 ? 10 : opset >= 19 ? 9 : opset >= 15 ? 8 : 7;
}

void require_room(size_t bytes) {
  if (bytes > kMaxFileBytes)
    unsupported("the model takes {} bytes; an ONNX file holds 2 GB", bytes);
}

// The numbers below are those of the fields in onnx.proto.
void write_setting(Message m, const Setting& setting) {
  enum : uint8_t { kFloat = 1, kInt = 2, kString = 3, kInts = 7 };
  m.add_string(1, setting.name.data(), setting.name.size());
  if (const auto* real = std::get_if<float>(&setting.value)) {
    m.add_float(2, *real);
    m.add_enum(20, kFloat);
  } else if (const auto* integer = std::get_if<int64_t>(&setting.value)) {
    m.add_int64(3, *integer);
    m.add_enum(20, kInt);
  } else if (const auto* text = std::get_if<std::string_view>(&setting.value)) {
    m.add_string(4, text->data(), text->size());
    m.add_enum(20, kString);
  } else {
    for (const int64_t item : std::get<Dims>(setting.value)) m.add_int64(8, item);
    m.add_enum(20, kInts);
  }
}

void write_tensor(Message m, const std::string& name, const Tensor& tensor, bool four_bits) {
  for (const int64_t size : tensor.shape()) m.add_int64(1, size);
  m.add_int64(2, four_bits ? kInt4 : to_data_type(tensor.dtype()));
  m.add_string(8, name);
  const std::span<const std::byte> bytes = tensor.bytes();
  if (!four_bits) return m.add_bytes(9, reinterpret_cast<const char*>(bytes.data()), bytes.size());
  std::vector<std::byte> packed((bytes.size() + 1) / 2);
  for (size_t i = 0; i < bytes.size(); ++i) {
    packed[i / 2] |= (bytes[i] & std::byte{15}) << (i % 2 * 4);
  }
  m.add_bytes(9, reinterpret_cast<const char*>(packed.data()), packed.size());
}

void write_value_info(Message m, const std::string& name, const Type& type) {
  m.add_string(1, name);
  std::string shape;  // Built apart, since a scalar's is empty and must still be written.
  Message dims(shape);
  for (const int64_t size : type.shape) Message(dims, 1).add_int64(1, size);
  Message any_type(m, 2);
  Message tensor_type(any_type, 1);
  tensor_type.add_int64(1, to_data_type(type.dtype()));
  tensor_type.add_message(2, shape);
}

}  // namespace

Name File::add(Entry entry) {
  tensors_.push_back(std::move(entry));
  return {static_cast<int>(tensors_.size()) - 1};
}

std::string File::unique(const std::string& name) {
  std::string candidate = name;
  while (!taken_.emplace(candidate, 0).second) candidate = formatted("{}_{}", name, ++taken_[name]);
  return candidate;
}

Name File::input(std::string name, const Type& type) {
  name = unique(name.empty() ? "input" : name);
  return inputs_.emplace_back(Port{name, type, add({name})}).tensor;
}

void File::output(std::string name, const Type& type, Name tensor) {
  if (name.empty() || (*this)[tensor].name != name) {
    if (!(*this)[tensor].name.empty() || (*this)[tensor].data) tensor = node("Identity", {tensor});
    name = (*this)[tensor].name = unique(name.empty() ? "output" : name);
  }
  outputs_.push_back({std::move(name), type, tensor});
}

Name File::constant(const Constant::Ptr& constant) {
  Name& name = constants_[constant->digest()];
  if (!name) name = add({.data = constant});
  return name;
}

Name File::four_bit_constant(const Constant::Ptr& int8) {
  need_opset(21);
  Name& name = constants_[int8->digest().with(kInt4)];
  if (!name) name = add({.data = int8, .four_bits = true});
  return name;
}

Name File::scalar(DType dtype, double number) {
  return constant(Tensor::from_reals({dtype, {}}, {&number, 1}));
}

Name File::integers(std::span<const int64_t> values) {
  return constant(Tensor::from_integers({DType::kI64, {std::ssize(values)}}, values));
}

Name File::node(std::string_view type, std::vector<Name> inputs, std::vector<Setting> settings,
                int outputs) {
  for (const auto& [young, version] : kIntroduced) {
    if (young == type) need_opset(version);
  }
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  Step& step = steps_.emplace_back(Step{type, std::move(inputs), std::move(settings), {}, layer_});
  while (std::ssize(step.outputs) < outputs) step.outputs.push_back(add({}));
  return step.outputs[0];
}

Name File::cast(Name x, DType dtype) { return node("Cast", {x}, {{"to", to_data_type(dtype)}}); }

// Axes became an input, of ReduceSum in opset 13 and of the others in opset 18.
void File::upgrade_reductions() {
  for (Step& step : steps_) {
    if (step.type == "ReduceSum" || (opset_ >= 18 && step.type.starts_with("Reduce"))) {
      step.inputs.push_back(integers(std::get<Dims>(step.settings.at(0).value)));
      step.settings.erase(step.settings.begin());
    }
  }
}

void File::drop_unused() {
  const auto is_unused = [&](const Step& step) {
    return std::none_of(step.outputs.begin(), step.outputs.end(),
                        [&](Name output) { return (*this)[output].is_live; });
  };
  for (const Port& port : outputs_) (*this)[port.tensor].is_live = true;
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    if (is_unused(*step)) continue;
    for (const Name input : step->inputs) {
      if (input) (*this)[input].is_live = true;
    }
  }
  std::erase_if(steps_, is_unused);
}

// A layer's own name goes to the last node that computes a part of it, and to that node's result.
// Conversions and constants are many, so they get short names.
void File::give_names() {
  const auto rank = [](std::string_view type) {
    if (type.ends_with("uantizeLinear")) return 2;
    return type == "Transpose" || type == "Reshape" || type == "Relu" || type == "Clip" ? 1 : 0;
  };
  for (const int turn : {0, 1}) {
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      if (rank(step->type) != turn || step->layer.empty()) continue;
      std::string& result = (*this)[step->outputs[0]].name;
      step->name = result == step->layer ? result : unique(step->layer);
      if (result.empty()) result = step->name;
    }
  }
  for (Entry& tensor : tensors_) {
    if (tensor.name.empty()) tensor.name = unique(tensor.data ? "c" : "t");
  }
}

std::string File::serialize() && {
  upgrade_reductions();
  drop_unused();
  give_names();
  size_t weights = 0;
  for (const Entry& tensor : tensors_) {
    if (!tensor.data || !tensor.is_live) continue;
    weights += tensor.data->type().bytes() / (tensor.four_bits ? 2 : 1);
    require_room(weights);
  }

  std::string bytes;
  bytes.reserve(weights + 256 * tensors_.size());
  Message model(bytes);
  model.add_int64(1, ir_version(opset_));
  model.add_string(2, "Twite");
  {
    Message graph(model, 7);
    for (const Step& step : steps_) {
      Message m(graph, 1);
      for (const Name input : step.inputs) m.add_string(1, input ? (*this)[input].name : "");
      for (const Name output : step.outputs) m.add_string(2, (*this)[output].name);
      if (!step.name.empty()) m.add_string(3, step.name);
      m.add_string(4, step.type.data(), step.type.size());
      for (const Setting& setting : step.settings) write_setting({m, 5}, setting);
    }
    graph.add_string(2, "main");
    for (const Entry& tensor : tensors_) {
      if (!tensor.data || !tensor.is_live) continue;
      write_tensor({graph, 5}, tensor.name, tensor.data->load(), tensor.four_bits);
    }
    for (const Port& port : inputs_) write_value_info({graph, 11}, port.name, port.type);
    for (const Port& port : outputs_) write_value_info({graph, 12}, port.name, port.type);
  }
  Message(model, 8).add_int64(2, opset_);
  require_room(bytes.size());
  return bytes;
}

}  // namespace twite::onnx
