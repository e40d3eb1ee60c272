// What each format's runtimes can compute on integers, and with which scales.
#pragma once

#include <optional>

#include "ops/integer_forms.h"
#include "quantize/calibrate.h"

namespace twite::quant {

enum class Role : uint8_t {
  kFloat,
  kProduct,    // A convolution or a matrix product: what quantizing is for.
  kRecurrent,  // An LSTM or GRU, whose weights are stored small if activations stay float.
  kLight,      // Arithmetic that is worth quantizing only between products.
  kMover,      // Only picks elements, and so keeps their scale.
  kTable,      // Gathers from a large constant, which is stored small. Its result is float.
};

bool is_activation(Value x);  // Static, f32 and not constant.

// The operands that an integer form takes quantized: not biases or indices.
Values data_operands(const Node& node);

// The axis of output channels, if the node is a product with constant weights.
std::optional<int> axis_of_scales(const Node& node);

struct Target {
  explicit Target(const QuantizeOptions& options);

  Role role(const Node& node) const;

  // Whether the node's operands and result must have one scale and zero point.
  bool shares_scale(const Node& node) const;

  std::optional<Element> fixed_output(const Node& node) const;
  Element sigmoid_output() const;

  // The part of `range` outside which the node's quantized result no longer changes.
  Range felt_by(const Node& node, Range range) const;

  Element element(Range range) const;

  Scheme scheme;
  bool tflite;  // Or circle, which has the same kernels.
  DType activations;
  DType biases;
};

// Zero is exact. int16 is symmetric.
Element element_for(DType dtype, Range range);

}  // namespace twite::quant
