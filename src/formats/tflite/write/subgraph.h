// One subgraph of the file. Build its graph from any operators, then finish it.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "formats/tflite/write/program.h"

namespace twite::tflite::writer {

// What the file says of a tensor, beyond the value's type.
struct TensorNote {
  std::string name;                        // By default, that of its source layer.
  std::optional<schema::TensorType> type;  // INT4 packs a constant.
  std::optional<Quantization> quantization;
  bool is_variable = false;         // It is stored without data, and starts as zeros.
  std::optional<int> varying_axis;  // Data decides its size.
};

class Subgraph {
 public:
  Subgraph(Program& program, std::string name)
      : program_(program), name_(std::move(name)), index_(program.reserve_subgraph()) {}

  Program& program() const { return program_; }
  int index() const { return index_; }
  Graph& graph() { return graph_; }

  Value add_input(Type type, std::string name = "");
  void add_output(Value value, std::string name = "");
  TensorNote& note(Value value) { return notes_[value.id()]; }

  // Rewrites the nodes as builtins, which settles the outputs' types. Those that have no form
  // become the program's blockers. More nodes may be added afterwards.
  void lower();

  int finish();  // Lowers the graph, stores it in the program, and gives its index.

 private:
  void rewrite(Node& node);
  std::vector<Value> separate_outputs();

  Program& program_;
  std::string name_;
  int index_;
  Graph graph_;
  std::vector<std::string> output_names_;
  std::map<int, TensorNote> notes_;
};

// Stores a graph of builtins, less those that nothing needs.
Program::StoredSubgraph store(Subgraph& subgraph, Values outputs, const std::string& name);

}  // namespace twite::tflite::writer
