// The built-in rules and passes, and what they share.
#pragma once

#include <vector>

#include "twite/algebra.h"
#include "twite/ops.h"

namespace twite::passes {

using Rules = std::vector<Rule>;

Rules arithmetic_rules();
Rules activation_rules();
Rules movement_rules();
Rules sinking_rules();
Rules fusion_rules();
Rules attention_rules();
Rules normalization_rules();
Rules window_rules();
Rules quantization_rules();
Rules convolution_rules();
Rules table_rules();

void widen_floats(Graph& graph);
void remove_common(Graph& graph);
void fold_constants(Graph& graph);

// Computes only those pixels that strided pointwise convolutions go on to read.
void stride_early(Graph& graph);

// Runs groups of nodes with their axes in another order, where that transposes fewer bytes.
// Returns whether it did. Leaves duplicate transposes for remove_common().
bool move_transposes(Graph& graph);

// The operator that makes `value`, if it is a T in a static node.
template <class T>
const T* made_by(Value value) {
  const Node* node = value.producer();
  return node && node->is_static() ? node->as<T>() : nullptr;
}

// Narrower floats would show a change in the order of rounding.
inline bool is_f32(Value value) { return value.dtype() == DType::kF32; }

inline bool is_per_axis(Value value) { return value.element().per_axis(); }

inline bool is_8_bit(Value value) {
  return value.element().is_quantized() && size_of(value.dtype()) == 1;
}

// Also holds for a bitcast between types of one size.
inline bool is_elementwise(const Node& node) {
  return node.op().traits().elementwise ||
         (node.as<ops::Bitcast>() && node.operand(0).shape() == node.result().shape());
}

}  // namespace twite::passes
