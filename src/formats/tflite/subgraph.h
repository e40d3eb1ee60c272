// Turns a subgraph of the file, and those that it calls, into nodes.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "formats/tflite/import.h"
#include "formats/tflite/lowering.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/variables.h"

namespace twite::tflite {

// What the readers of one model's subgraphs share.
struct Program {
  static constexpr size_t kMaxNesting = 32;
  static constexpr int64_t kMaxOperators = 200'000;  // A subgraph's count once for each call.

  Importer& importer;
  std::shared_ptr<const File> file;
  const Loader& load;
  Variables variables{*file};
  std::unordered_set<const schema::Operator*> exact = exact_operators(*file);
  std::vector<int64_t> initializers;  // The subgraphs that gave the variables their first values.
  std::vector<int64_t> callers;       // The subgraphs that are being read.
  int64_t operators = 0;
};

class SubgraphReader {
 public:
  // `state` has a value in `graph` for each of the program's variables.
  SubgraphReader(Program& program, int64_t index, Graph& graph, std::vector<Value> state);
  SubgraphReader(const SubgraphReader&) = delete;
  SubgraphReader& operator=(const SubgraphReader&) = delete;
  ~SubgraphReader() { program_.callers.pop_back(); }

  // Adds the operators. Returns the subgraph's outputs, then the variables' new values.
  std::vector<Value> read(Values arguments);

 private:
  // An operator of the file, with its operands.
  struct Call {
    const schema::Operator& op;
    std::vector<int32_t> inputs;
    std::vector<int32_t> outputs;
    std::vector<Value> operands;
    std::vector<Type> declared;  // The types of the results.
  };

  // A subgraph that takes arguments and then the variables, and returns results and then those.
  struct Function {
    std::shared_ptr<const Graph> graph;
    std::vector<int> sources;  // For each output, the input that it only passes on, or else -1.
  };

  // Operators that reach beyond their operands, to subgraphs or variables, have no lowering.
  using Handler = std::vector<Value> (*)(SubgraphReader&, Call&);
  static Handler handler_of(Code code);  // Null for the others.
  friend std::vector<std::string> operator_names(bool of_circle);

  const schema::Tensor& tensor(int32_t index) const;
  Value value_of(int32_t index);
  std::vector<Value> add_layer(const Call& call, const std::function<Op()>& make_op);
  std::vector<Value> add_lowered(Call& call);
  std::vector<Value> add_run_model(const Call& call);  // In lower_circle.cpp.

  // In control.cpp.
  Function function(int64_t index, Values arguments, size_t results);
  std::vector<Value> add_caller(Call& call, const std::function<Op(std::vector<int>&)>& make_op);
  std::vector<Value> add_composite(Call& call);
  std::vector<Value> add_if(Call& call);
  std::vector<Value> add_while(Call& call);
  std::vector<Value> add_call_once(const Call& call);
  std::vector<Value> add_handle(const Call& call);
  std::vector<Value> add_access(Call& call, bool assigns);

  Program& program_;
  const schema::SubGraph& subgraph_;
  Graph& graph_;
  std::vector<Value> values_;  // By tensor index.
  std::vector<Value> state_;
};

}  // namespace twite::tflite
