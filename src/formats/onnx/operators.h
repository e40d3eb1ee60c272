// The table of ONNX operators.
//
// An operator is imported in two steps. Its reader runs once, at import: it takes the attributes,
// refuses what Twite cannot do, and returns a lowering. The lowering runs for each new set of
// static shapes, long after the node is gone, so it captures by value.
#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "formats/onnx/call.h"

namespace twite::onnx {

// The inputs of a node, then what its subgraphs capture. Absent ones are null, past the end too.
struct In {
  Graph& graph;
  Values values;

  Value operator[](size_t index) const { return index < values.size() ? values[index] : Value(); }
};

// Its results. Those beyond the node's outputs are dropped.
struct Out {
  Out(Value value) : values{value} {}
  Out(std::initializer_list<Value> several) : values(several) {}
  Out(std::vector<Value> several) : values(std::move(several)) {}

  std::vector<Value> values;
};

using Lowering = std::function<Out(In)>;
using Reader = std::function<Lowering(Call&)>;

// The most inputs and outputs that a lowering handles.
struct Arity {
  static constexpr int kAny = Traits::kAny;

  Arity(int max_inputs, int max_outputs = 1) : inputs(max_inputs), outputs(max_outputs) {}

  int inputs;
  int outputs;
};

class Operators {
 public:
  // Outside the standard domain, names are qualified: "com.microsoft.Gelu".
  void add(std::string_view name, Arity arity, Reader reader);
  void add(std::string_view name, Arity arity, Value (*lower)(In));  // Without attributes.

  // For an operator that extends one added before it.
  const Reader& reader(std::string_view name) const { return entries_.at(name).reader; }

  // The composite for a node. Throws Unsupported if it cannot run.
  static Op read(const proto::Node& node, const Scope& scope);

 private:
  struct Entry {
    Arity arity;
    Reader reader;
  };

  Operators();
  static const Operators& table();
  friend std::vector<std::string> operator_names();

  std::map<std::string_view, Entry> entries_;
};

std::string qualified_name(const proto::Node& node);

// The families, one file each in lower/.
void add_attention(Operators& table);
void add_blocks(Operators& table);
void add_constants(Operators& table);
void add_control(Operators& table);
void add_elementwise(Operators& table);
void add_indexing(Operators& table);
void add_movement(Operators& table);
void add_normalizations(Operators& table);
void add_packing(Operators& table);
void add_products(Operators& table);
void add_quantization(Operators& table);
void add_random(Operators& table);
void add_recurrent(Operators& table);
void add_reductions(Operators& table);
void add_resizing(Operators& table);
void add_sampling(Operators& table);
void add_scattering(Operators& table);
void add_searching(Operators& table);
void add_sequences(Operators& table);
void add_signals(Operators& table);
void add_windows(Operators& table);

// ONNX Runtime's own operators, which build on those.
void add_microsoft_attention(Operators& table);
void add_microsoft_fused(Operators& table);
void add_microsoft_quantized(Operators& table);

}  // namespace twite::onnx
