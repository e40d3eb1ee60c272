#include "backends/opencl/operators.h"

namespace twite::opencl {
namespace {

constexpr const Operator* kOperators[] = {
    &kTranspose,  // Before the strided copy, which takes the others.
    &kMap,           &kComplexMul,
    &kDepthwise,  // Before the convolution that would take it too.
    &kPool,          &kResize,     &kPicture,   &kReduce,    &kArgReduce,
    &kSoftmax,       &kNormalize,  &kAttention, &kRecurrent, &kFourier,
    &kTopK,          &kConcat,     &kGather,    &kPad,       &kScatter,
    &kTensorProduct,  // Before the plain one, to which it leaves what it cannot do.
    &kProduct,
};

}  // namespace

const Operator* find_operator(const Node& node) {
  for (const Operator* candidate : kOperators) {
    if (candidate->covers(node)) return candidate;
  }
  return nullptr;
}

Refusal refuse_arithmetic(const Node& node) {
  for (const Value value : {node.operand(0), node.operand(1), node.result()}) {
    if (!value) continue;
    const DType dtype = value.dtype();
    if (dtype == DType::kF64 || dtype == DType::kC64) {
      return formatted("kernels do not compute in {}", dtype);
    }
    if (value.element().is_quantized() && size_of(dtype) > 2) {
      return formatted("kernels do not compute in quantized {}", dtype);
    }
  }
  return {};
}

}  // namespace twite::opencl
