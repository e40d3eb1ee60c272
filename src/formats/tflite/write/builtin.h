// An operator of the file, as a node of the IR. Writing a graph rewrites it until it has no others.
#pragma once

#include <functional>
#include <vector>

#include "tflite_generated.h"
#include "twite/graph.h"
#include "twite/ops/clamp.h"

namespace twite::tflite::writer {

using Code = schema::BuiltinOperator;
using Activation = schema::ActivationFunctionType;
using Builder = flatbuffers::FlatBufferBuilder;
template <class T>
using Offset = flatbuffers::Offset<T>;

// An operator's table of options, which is built when the operator is stored.
struct Options {
  schema::BuiltinOptions tag = schema::BuiltinOptions::NONE;
  std::function<Offset<void>(Builder&)> build;
};

// Takes every field, as in options(schema::CreateSoftmaxOptions, beta).
template <class Table, class... Fields>
Options options(Offset<Table> (*create)(Builder&, Fields...),
                std::type_identity_t<Fields>... fields) {
  return {schema::BuiltinOptionsTraits<Table>::enum_value,
          [=](Builder& builder) { return create(builder, fields...).Union(); }};
}

struct Builtin {
  static constexpr std::string_view kName = "tflite_builtin";
  static constexpr Traits kTraits = {
      .min_operands = 0, .max_operands = Traits::kAny, .pure = false};

  Code code;  // circle's own are negative.
  std::vector<Type> results;
  Options options;
  int least_version = 1;  // What its options need. version() adds what its types do.
  Clamp clamp;            // What it is known to keep its result within.
  std::string custom_name;
  std::vector<uint8_t> custom_options;
  std::vector<bool> present;  // Which of its inputs the node has. add_builtin() fills it in.

  void describe(Attributes& attributes) const { attributes("code", static_cast<int>(code)); }
  std::vector<Type> infer(Types operands) const;
  static void reference(Inputs in, Outputs out);
  int version(const Node& node) const;
};

// Null operands are absent inputs. An operator without results stays in the file though nothing
// uses it, and gives nothing here.
std::vector<Value> add_builtin(Graph& graph, Builtin op, std::vector<Value> operands);
Value builtin(Code code, std::vector<Value> operands, const Type& result, Options options = {});

const Builtin* builtin_behind(Value value);  // Null unless one makes the value.

// An int32 constant in the graph of `beside`: a vector, unless a shape is given.
Value int32s(Value beside, const Dims& values);
Value int32s(Value beside, std::span<const int64_t> values, const Shape& shape);

schema::TensorType tensor_type(DType dtype);

}  // namespace twite::tflite::writer
