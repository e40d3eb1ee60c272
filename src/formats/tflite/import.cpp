#include "formats/tflite/import.h"

#include <memory>
#include <utility>

#include "formats/tflite/lowering.h"
#include "formats/tflite/tensors.h"

namespace twite::tflite {
namespace {

// Old files have only the one-byte code, and new ones put 127 there if theirs does not fit.
Code code_of(const schema::OperatorCode& code) {
  return std::max(static_cast<Code>(code.deprecated_builtin_code()), code.builtin_code());
}

std::string name_of(const schema::OperatorCode& code) {
  if (code_of(code) == Code::CUSTOM) {
    const std::string quoted = in_quotes(text(code.custom_code()));
    return quoted.substr(1, quoted.size() - 2);
  }
  const std::string name = EnumNameBuiltinOperator(code_of(code));
  return name.empty() ? formatted("builtin {}", static_cast<int>(code_of(code))) : name;
}

const Lowering& lowering_of(const schema::OperatorCode& code) {
  const std::string name = text(code.custom_code());
  if (const Lowering* lowering = Lowering::find(code_of(code), name)) return *lowering;
  if (code_of(code) != Code::CUSTOM) unsupported("this operator is not supported");
  if (name == "edgetpu-custom-op") {
    unsupported("the file was compiled for the Edge TPU; Twite runs the uncompiled model");
  }
  if (name.starts_with("Flex")) {
    unsupported("this is a TensorFlow operator; convert the model with TFLite's builtins only");
  }
  unsupported("unknown custom operator");
}

// Builds the graph of one subgraph.
class SubgraphReader {
 public:
  SubgraphReader(Importer& importer, std::shared_ptr<const File> file, int64_t index, Graph& graph)
      : importer_(importer),
        file_(std::move(file)),
        subgraph_(at(file_->model().subgraphs(), index, "subgraph")),
        graph_(graph),
        values_(items(subgraph_.tensors()).size()) {}

  void read_as_main() {
    for (int32_t index : items(subgraph_.inputs())) write(index, importer_.add_input(info(index)));
    for (const schema::Operator* op : items(subgraph_.operators())) add(*op);
    for (int32_t index : items(subgraph_.outputs())) {
      const Value value = read(index);
      if (!value) require_supported(tensor(index));
      importer_.add_output(info(index), value);
    }
  }

 private:
  const schema::Tensor& tensor(int32_t index) const {
    return at(subgraph_.tensors(), index, "tensor");
  }

  TensorInfo info(int32_t index) const {
    const schema::Tensor& stored = tensor(index);
    return {text(stored.name()), declared_type(stored), saved_type(stored).shape};
  }

  // Null for a constant that Twite cannot represent, whose users become blockers.
  Value read(int32_t index) {
    const schema::Tensor& stored = tensor(index);
    if (values_[index]) return values_[index];
    try {
      require_supported(stored);
    } catch (const Unsupported&) {
      return {};
    }
    const Constant::Ptr contents = initial_contents(*file_, stored);
    require(contents != nullptr, "the file is damaged: tensor {} is read before it has a value",
            in_quotes(text(stored.name())));
    return values_[index] = graph_.add_constant(contents);
  }

  void write(int32_t index, Value value) { values_[index] = value; }

  void add(const schema::Operator& op) {
    const auto& code = at(file_->model().operator_codes(), op.opcode_index(), "operator code");
    const std::vector<int32_t> inputs = items(op.inputs());
    const std::vector<int32_t> outputs = items(op.outputs());

    std::vector<Value> operands;
    for (int32_t index : inputs) operands.push_back(index == -1 ? Value() : read(index));
    std::vector<Type> declared;
    for (int32_t index : outputs) declared.push_back(declared_type(tensor(index)));

    const std::string type = name_of(code);
    const Layer layer{outputs.empty() ? "" : text(tensor(outputs[0]).name()), type};
    const auto make_op = [&]() -> Op {
      const Lowering& lowering = lowering_of(code);
      for (int32_t index : inputs) {
        if (index != -1) require_supported(tensor(index));
      }
      for (int32_t index : outputs) require_supported(tensor(index));
      // Holding the file keeps `op` alive.
      return ops::Composite{type, static_cast<int>(outputs.size()),
                            [file = file_, &lowering, &op, declared](Graph& graph, Values in) {
                              return lowering({graph, in, declared, op});
                            }};
    };
    const std::vector<Value> results =
        importer_.add_layer(graph_, type, layer, std::move(operands), declared, make_op);
    for (size_t i = 0; i < outputs.size(); ++i) write(outputs[i], results[i]);
  }

  Importer& importer_;
  std::shared_ptr<const File> file_;
  const schema::SubGraph& subgraph_;
  Graph& graph_;
  std::vector<Value> values_;  // By tensor index.
};

}  // namespace

bool recognizes(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && schema::ModelBufferHasIdentifier(bytes.data());
}

Model import(const Source& source, const LoadOptions& options) {
  Importer importer("tflite", options);
  SubgraphReader(importer, std::make_shared<File>(source), 0, importer.graph()).read_as_main();
  return std::move(importer).finish();
}

}  // namespace twite::tflite
