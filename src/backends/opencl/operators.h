// The operators that have kernels. operators.cpp lists them in order of preference.
#pragma once

#include <optional>
#include <string>

#include "backends/opencl/step_builder.h"

namespace twite::opencl {

using Refusal = std::optional<std::string>;  // Why a node cannot run, for the user to read.

struct Operator {
  bool (*covers)(const Node&);  // The first operator that covers a node decides on it.
  Refusal (*refuse)(const Node&);
  void (*configure)(StepBuilder&);
};

extern const Operator kMap, kComplexMul;
extern const Operator kDepthwise;
extern const Operator kPool;
extern const Operator kResize, kPicture;
extern const Operator kReduce;
extern const Operator kArgReduce;
extern const Operator kSoftmax;
extern const Operator kNormalize;
extern const Operator kAttention;
extern const Operator kRecurrent;
extern const Operator kFourier, kTopK;
extern const Operator kConcat, kGather, kPad, kScatter, kTranspose;
extern const Operator kProduct, kTensorProduct;

const Operator* find_operator(const Node& node);

// Refuses a node that has f64 or complex numbers, or quantized ones that f32 cannot hold. A bias
// may be wider.
Refusal refuse_arithmetic(const Node& node);

inline Refusal refuse_nothing(const Node& /*node*/) { return {}; }

template <class Op>
bool is(const Node& node) {
  return node.as<Op>() != nullptr;
}

}  // namespace twite::opencl
