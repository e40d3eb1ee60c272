#include "formats/tflite/import.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "formats/tflite/metadata.h"
#include "formats/tflite/subgraph.h"
#include "formats/tflite/tensors.h"

namespace twite::tflite {
namespace {

// The signature that the options ask for, or else the first subgraph's. Null if it has none.
const schema::SignatureDef* choose_signature(const File& file, const std::string& wanted,
                                             Model& model) {
  const schema::SignatureDef* chosen = nullptr;
  for (const schema::SignatureDef* signature : items(file.model().signature_defs())) {
    const std::string& key = model.signatures.emplace_back(text(signature->signature_key()));
    if (chosen == nullptr && (wanted.empty() ? signature->subgraph_index() == 0 : key == wanted)) {
      chosen = signature;
      model.signature = key;
    }
  }
  return chosen;
}

TensorInfo describe(const schema::SubGraph& subgraph, int32_t index,
                    const flatbuffers::Vector<flatbuffers::Offset<schema::TensorMap>>* aliases) {
  const schema::Tensor& tensor = at(subgraph.tensors(), index, "tensor");
  TensorInfo info{text(tensor.name()), declared_type(tensor), saved_type(tensor).shape};
  for (const schema::TensorMap* alias : items(aliases)) {
    if (std::cmp_equal(alias->tensor_index(), index)) info.alias = text(alias->name());
  }
  return info;
}

// Folds the CALL_ONCE operators at the start of a subgraph into the variables' first values.
void initialize(Program& program, const schema::SubGraph& subgraph) {
  for (const schema::Operator* op : items(subgraph.operators())) {
    if (program.file->code_of(*op) != Code::CALL_ONCE) return;
    const int64_t index = options_of<schema::CallOnceOptions>(*op).init_subgraph_index();
    if (std::count(program.initializers.begin(), program.initializers.end(), index) > 0) continue;
    Graph graph;
    std::vector<Value> state;
    for (const Variable& variable : program.variables.all) {
      state.push_back(graph.add_constant(variable.initial));
    }
    const std::vector<Value> results = SubgraphReader(program, index, graph, state).read({});
    const Values assigned = Values(results).last(state.size());
    if (!std::all_of(assigned.begin(), assigned.end(), [](Value v) { return !!v.constant(); })) {
      return;
    }
    for (size_t i = 0; i < state.size(); ++i) program.variables.all[i] = {assigned[i].constant()};
    program.initializers.push_back(index);
  }
}

// How a model uses the file's variables. Only reading it tells.
struct Usage {
  std::vector<bool> is_constant;  // By variable. The others are the model's state.
  bool keeps_types = true;        // Whether each run leaves the state's types as they were.

  bool operator==(const Usage&) const = default;
};

// Reads the model on the assumption `usage`, which it then corrects.
Model read_model(const std::shared_ptr<const File>& file, const LoadOptions& options,
                 const Loader& load, Usage& usage) {
  Importer importer(file->is_circle() ? "circle" : "tflite", options);
  Graph& graph = importer.graph();
  const auto* signature = choose_signature(*file, options.signature, importer.model());
  const int64_t entry = signature ? signature->subgraph_index() : 0;
  const schema::SubGraph& subgraph = at(file->model().subgraphs(), entry, "subgraph");
  Program program{importer, file, load};
  initialize(program, subgraph);
  const std::vector<Variable>& variables = program.variables.all;
  usage.is_constant.resize(variables.size());

  std::vector<Value> inputs;
  for (int32_t index : items(subgraph.inputs())) {
    inputs.push_back(
        importer.add_input(describe(subgraph, index, signature ? signature->inputs() : nullptr)));
  }
  std::vector<Value> state;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Constant::Ptr& initial = variables[i].initial;
    const Type type = usage.keeps_types ? initial->type() : Type::unknown();
    state.push_back(usage.is_constant[i] ? graph.add_constant(initial) : graph.add_input(type));
  }

  const std::vector<Value> results = SubgraphReader(program, entry, graph, state).read(inputs);
  auto result = results.begin();
  for (int32_t index : items(subgraph.outputs())) {
    importer.add_output(describe(subgraph, index, signature ? signature->outputs() : nullptr),
                        *result++);
  }
  for (size_t i = 0; i < variables.size(); ++i, ++result) {
    usage.is_constant[i] = !variables[i].written;
    if (usage.is_constant[i]) continue;
    usage.keeps_types &= result->type() == state[i].type();
    importer.model().initial_state.push_back(variables[i].initial->load());
    graph.add_output(*result);
  }
  read_metadata(*file, entry, importer.model());
  return std::move(importer).finish();
}

}  // namespace

bool recognizes(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 &&
         (schema::ModelBufferHasIdentifier(bytes.data()) ||
          flatbuffers::BufferHasIdentifier(bytes.data(), File::kCircleIdentifier));
}

Model import(const Source& source, const LoadOptions& options, const Loader& load) {
  const auto file = std::make_shared<const File>(source);
  Usage usage;
  Model model = read_model(file, options, load, usage);
  const bool as_assumed = usage == Usage{std::vector<bool>(usage.is_constant.size())};
  return as_assumed ? std::move(model) : read_model(file, options, load, usage);
}

}  // namespace twite::tflite
