// The operators that have tuned kernels. backend.cpp lists them in order of preference.
#pragma once

#include "backends/backend.h"
#include "base/cpu.h"

namespace twite::cpu {

struct Operator {
  bool (*accepts)(const Node&);
  Step (*configure)(const Node&, Lowering&, Isa);
};

constexpr bool is_byte(DType dtype) { return dtype == DType::kI8 || dtype == DType::kU8; }

extern const Operator kWinograd, kByteWinograd, kConv, kTransposedConv, kMatMul;
extern const Operator kDepthwiseConv, kUnary, kLookup, kQuantization, kCast, kBinary;
extern const Operator kPool, kReduce, kSoftmax, kArgReduce, kResample, kArgOfResize, kMovement;
extern const Operator kCompare, kSelect, kIntegerBinary, kExactMul, kComplexMul;
extern const Operator kPairedProduct, kCompressedProduct, kPicture;
extern const Operator kAttention, kNormalize, kRecurrent, kFourier, kGather, kScatter;

}  // namespace twite::cpu
