// How a TFLite operator becomes Twite's. To add one, add a line to its family's table.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "formats/tflite/file.h"
#include "twite/graph.h"
#include "twite/ops/clamp.h"

namespace twite::tflite {

const void* empty_table();

// A file may leave the table out, and then every option has its default.
template <class Options>
const Options& options_of(const schema::Operator& op) {
  const Options* table = nullptr;
  if constexpr (schema::BuiltinOptions2Traits<Options>::enum_value ==
                schema::BuiltinOptions2::NONE) {
    table = op.builtin_options_as<Options>();
  } else {
    table = op.builtin_options_2_as<Options>();
  }
  return table ? *table : *static_cast<const Options*>(empty_table());
}

// An operator of the file, applied to operands with static types.
struct Operation {
  Graph& graph;
  Values operands;
  Types results;  // As the file declares them: trust their elements, not their shapes.
  const schema::Operator& stored;
  Types intermediates;
  const File& file;
  const schema::SubGraph& subgraph;
  mutable bool ends_in_tanh = false;

  // Null if absent.
  Value operator[](size_t index) const {
    return index < operands.size() ? operands[index] : Value();
  }

  template <class Options>
  const Options& options() const {
    return options_of<Options>(stored);
  }
  // TANH is no clamp: it sets `ends_in_tanh`, and is then applied to the lowering's result.
  template <class Options>
  Clamp activation() const {
    const schema::ActivationFunctionType fused = options<Options>().fused_activation_function();
    ends_in_tanh = fused == schema::ActivationFunctionType::TANH && is_float(output().dtype());
    return ends_in_tanh ? Clamp() : clamp_of(fused);
  }

  const Element& output() const { return results.front().element; }

  // The `output` attribute of a primitive whose input is this operand.
  std::optional<Element> requantized(size_t index = 0) const;

  // An operand with the result's element type, for an operator that only moves it.
  Value as_output(size_t index) const;

  // A parameter whose magnitudes ONE keeps in its scales. A lone scale of zero, which elsewhere
  // stands for none, then is the magnitude.
  Value with_magnitudes(size_t index) const;

  // Applies `build` to the operands' real values, whether or not they are quantized.
  Value in_float(const std::function<Value(Values)>& build) const;

  static Clamp clamp_of(schema::ActivationFunctionType activation);
};

class Lowering {
 public:
  constexpr Lowering(Code code, Value (*lower)(const Operation&)) : code_(code), one_(lower) {}
  constexpr Lowering(Code code, std::vector<Value> (*lower)(const Operation&),
                     std::span<const size_t> state = {})
      : code_(code), many_(lower), state_(state) {}
  template <class Function>
  constexpr Lowering(std::string_view custom_name, Function lower) : Lowering(Code::CUSTOM, lower) {
    custom_name_ = custom_name;
  }

  static const Lowering* find(Code code, std::string_view custom_name = {});  // Null if none.
  static std::vector<std::string> custom_names();

  // The operands that the operator updates. Their next values follow its results.
  std::span<const size_t> state() const { return state_; }

  // The results get the quantization that the file declares, with their stored numbers unchanged.
  std::vector<Value> operator()(const Operation& op) const;

 private:
  Code code_;
  std::string_view custom_name_;
  Value (*one_)(const Operation&) = nullptr;
  std::vector<Value> (*many_)(const Operation&) = nullptr;
  std::span<const size_t> state_;
};

using Family = std::span<const Lowering>;

Family detection_family();
Family elementwise_family();
Family indexing_family();
Family layer_family();
Family mediapipe_family();
Family movement_family();
Family scatter_family();
Family search_family();
Family slice_family();
Family stablehlo_family();
Family recurrent_family();

// The same stored numbers, with the quantization of `element`.
Value relabel(Value x, const Element& element);

// Weights or a bias, for the input `x`. A float input may come with compressed ones.
Value parameter(Value x, Value stored);

}  // namespace twite::tflite
