#include "formats/tflite/write/builtin.h"

#include <algorithm>
#include <utility>

namespace twite::tflite::writer {
namespace {

// The version of an operator that first took int8, and int16.
struct Versions {
  Code code;
  int8_t int8;
  int8_t int16;
};

using enum Code;
// clang-format off
constexpr Versions kVersions[] = {
    {ABS, 2, 3}, {ADD, 2, 3}, {ARG_MAX, 2, 2}, {ARG_MIN, 2, 2}, {AVERAGE_POOL_2D, 2, 3},
    {BATCH_MATMUL, 2, 3}, {BROADCAST_TO, 3, 3}, {CAST, 3, 1}, {CONCATENATION, 2, 3},
    {CONV_2D, 3, 4}, {DEPTHWISE_CONV_2D, 3, 5}, {DEQUANTIZE, 2, 3}, {EQUAL, 2, 2}, {EXP, 2, 2},
    {FULLY_CONNECTED, 4, 7}, {GATHER, 2, 4}, {GATHER_ND, 1, 3}, {GELU, 2, 2}, {GREATER, 2, 2},
    {GREATER_EQUAL, 2, 2}, {LEAKY_RELU, 1, 2}, {LESS, 2, 2}, {LESS_EQUAL, 2, 2}, {LOG, 2, 2},
    {LOG_SOFTMAX, 2, 2}, {LOGISTIC, 2, 3}, {MAX_POOL_2D, 2, 3}, {MAXIMUM, 2, 4}, {MEAN, 2, 3},
    {MINIMUM, 2, 4}, {MIRROR_PAD, 2, 3}, {MUL, 2, 4}, {NOT_EQUAL, 2, 2}, {PAD, 2, 3},
    {PADV2, 2, 3}, {QUANTIZE, 1, 2}, {REDUCE_MAX, 2, 3}, {REDUCE_MIN, 2, 3}, {RELU, 2, 3},
    {RELU6, 2, 3}, {RESIZE_BILINEAR, 2, 4}, {RESIZE_NEAREST_NEIGHBOR, 2, 4}, {RSQRT, 2, 3},
    {SELECT_V2, 1, 1}, {SLICE, 2, 4}, {SOFTMAX, 2, 3}, {STRIDED_SLICE, 2, 2}, {SUB, 2, 3},
    {SUM, 2, 2}, {TANH, 2, 3}, {TOPK_V2, 2, 3}, {TRANSPOSE, 2, 5}, {TRANSPOSE_CONV, 2, 3}};
// clang-format on

}  // namespace

std::vector<Type> Builtin::infer(Types /*operands*/) const {
  return results.empty() ? std::vector{Type{DType::kBool, {}}} : results;  // A node needs one.
}

void Builtin::reference(Inputs /*in*/, Outputs /*out*/) {
  fail("a graph that is being written cannot run");
}

int Builtin::version(const Node& node) const {
  const auto* row = std::find_if(std::begin(kVersions), std::end(kVersions),
                                 [&](const Versions& listed) { return listed.code == code; });
  if (row == std::end(kVersions)) return least_version;
  const DType dtype =
      code == QUANTIZE || code == TRANSPOSE_CONV ? node.result().dtype() : node.operand(0).dtype();
  return std::max<int>(least_version, dtype == DType::kI8    ? row->int8
                                      : dtype == DType::kI16 ? row->int16
                                                             : 1);
}

std::vector<Value> add_builtin(Graph& graph, Builtin op, std::vector<Value> operands) {
  for (const Value operand : operands) op.present.push_back(static_cast<bool>(operand));
  std::erase(operands, Value());
  const size_t count = op.results.size();
  std::vector<Value> results = graph.add(std::move(op), std::move(operands));
  results.resize(count);
  return results;
}

Value builtin(Code code, std::vector<Value> operands, const Type& result, Options options) {
  Graph& graph = operands.at(0).graph();
  return add_builtin(graph, {code, {result}, std::move(options)}, std::move(operands))[0];
}

const Builtin* builtin_behind(Value value) {
  return value.producer() ? value.producer()->as<Builtin>() : nullptr;
}

Value int32s(Value beside, std::span<const int64_t> values, const Shape& shape) {
  for (const int64_t value : values) {
    if (!std::in_range<int32_t>(value)) unsupported("{} does not fit the format's 32 bits", value);
  }
  return beside.graph().add_constant(Tensor::from_integers({DType::kI32, shape}, values));
}

Value int32s(Value beside, const Dims& values) {
  return int32s(beside, {values.begin(), values.end()}, {values.size()});
}

schema::TensorType tensor_type(DType dtype) {
  using enum schema::TensorType;
  constexpr schema::TensorType kTypes[] = {BOOL,     INT8,    UINT8,   INT16,    UINT16,
                                           INT32,    UINT32,  INT64,   UINT64,   FLOAT16,
                                           BFLOAT16, FLOAT32, FLOAT64, COMPLEX64};
  static_assert(std::size(kTypes) == static_cast<size_t>(DType::kC64));
  require(dtype != DType::kUnknown, "a tensor's type is unknown");
  return kTypes[static_cast<size_t>(dtype) - 1];
}

}  // namespace twite::tflite::writer
