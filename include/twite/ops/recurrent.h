// Recurrent layers. Sequences are [T, B, ...]. The inputs' share of the gates, bias included, is
// one matrix product over all steps, which the caller adds first: `projected` is its result.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "twite/graph.h"
#include "twite/ops/clamp.h"

#pragma GCC visibility push(default)
namespace twite {
namespace ops {

// (projected [T, B, 4H], weights [4H, H], hidden [B, H], cell [B, H]) -> (hiddens [T, B, H], last
// cell). The gates are in the order input, forget, candidate, output.
struct Lstm {
  static constexpr std::string_view kName = "lstm";
  static constexpr Traits kTraits = {.min_operands = 4};

  bool reverse = false;
  Clamp cell_clamp;

  void describe(Attributes& attributes) const;
  int num_results() const { return 2; }
  std::vector<Type> infer(Types in) const;
  int64_t multiply_adds(Types in, const Type& result) const;
  void reference(Inputs in, Outputs out) const;
};

// (projected [T, B, 3H], weights [3H, H], hidden [B, H], bias [3H]) -> hiddens [T, B, H]. With
// p = projected and q = weights * h + bias, each in the order update, reset, new:
//   z = sigmoid(p_z + q_z), r = sigmoid(p_r + q_r), h = z * h + (1 - z) * tanh(p_n + r * q_n)
struct Gru {
  static constexpr std::string_view kName = "gru";
  static constexpr Traits kTraits = {.min_operands = 4};

  bool reverse = false;

  void describe(Attributes& attributes) const;
  Type infer(Types in) const;
  int64_t multiply_adds(Types in, const Type& result) const;
  void reference(Inputs in, Outputs out) const;
};

}  // namespace ops

// An empty one means the layer's usual function.
using Activation = std::function<Value(Value)>;

// What all recurrent layers take.
struct Sequence {
  Value projected;
  Value weights;  // [gates * H, width of hidden]
  Value hidden;   // [B, width]
  bool reverse = false;
  Value lengths;  // Integers [B], if they differ. Past its length a sequence gives zeros.
};

struct RecurrentResult {
  Value hiddens;            // [T, B, width], in the order of the input.
  std::vector<Value> last;  // The hidden state, then an LSTM's cell.
};

struct LstmVariant {
  Activation gate;
  Activation candidate;
  Activation output;  // Of the cell, on its way to the hidden state.
  Clamp gate_clamp;   // On what the gates' and the candidate's functions take.
  Clamp cell_clamp;
  bool coupled = false;  // The input gate is one minus the forget gate.
  Value peepholes;       // [3, H]: the input, forget and output gates' weights on the cell.
  Value norm_scales;     // [4, H]: each gate is normalised, scaled, and then gets its bias
  Value norm_biases;     // from here instead of from `projected`.
  Activation project;    // Applied to each hidden state: a projection, a rounding, or both.
  Activation round_cell;
  bool coupled_to_input = false;  // The forget gate is one minus the input gate.
  Activation recur;               // Replaces the product of the hidden state and the weights.
};

struct GruVariant {
  Activation gate;
  Activation candidate;
  Clamp gate_clamp;
  bool reset_first = false;  // The reset gate scales the hidden state before the product.
};

// These add one operator for the usual form, and write out each step of any other.
RecurrentResult lstm(const Sequence& sequence, Value cell, const LstmVariant& variant = {});
RecurrentResult gru(const Sequence& sequence, Value bias, const GruVariant& variant = {});
RecurrentResult simple_rnn(const Sequence& sequence, const Activation& activation = {});

}  // namespace twite
#pragma GCC visibility pop
