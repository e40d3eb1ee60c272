// circle's own codes and options, in the terms of the TFLite reader.
#pragma once

#include "circle_generated.h"
#include "formats/tflite/lowering.h"

namespace twite::tflite::circle {

constexpr Code code(BuiltinOperator op) { return static_cast<Code>(op); }
constexpr schema::TensorType type(TensorType type) { return static_cast<schema::TensorType>(type); }

template <class Options>
const Options& options_of(const schema::Operator& op) {
  const auto tag = static_cast<BuiltinOptions>(op.builtin_options_type());
  const bool present = tag == BuiltinOptionsTraits<Options>::enum_value && op.builtin_options();
  return *static_cast<const Options*>(present ? op.builtin_options() : empty_table());
}

// GGML's types hold blocks of 32 floats, each with its own scale.
bool is_ggml(schema::TensorType type);
Constant::Ptr ggml_reals(const File& file, const schema::Tensor& tensor, const Type& reals);

Family family();

}  // namespace twite::tflite::circle
