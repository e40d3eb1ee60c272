#pragma once

#include "backends/cpu/kernels/box.h"
#include "backends/cpu/kernels/epilogue.h"

// Functions of one or two elements. A result may take the place of an operand of its own size.

namespace twite::cpu {

struct MapParameters {
  float alpha, beta;
  ByteOperand input;
  ByteRange output;
  const uint8_t* table;
};

using MapKernel = void (*)(const MapParameters&, const void* from, void* to, ptrdiff_t count);

// As the functions of ops::Unary, on floats.
struct UnaryKernels {
  MapKernel abs, neg, sign, clamp, floor, ceil, round, reciprocal, sqrt, rsqrt, exp, log, erf, tanh;
  MapKernel sigmoid, softplus, swish, gelu, gelu_tanh, elu, leaky_relu, hard_sigmoid, hard_swish;
  MapKernel sin, cos;
};

struct ConvertKernels {
  struct Functions {
    MapKernel quantize;  // Divides by alpha.
    MapKernel dequantize, requantize;
  } bytes, int16;
  MapKernel lookup;  // By each byte's bit pattern.
};

struct BinaryParameters {
  FloatRange float_range;
  ByteOperand a, b;
  float product_multiplier;
  ByteRange byte_range;
};

// Along the columns the result is dense, and each operand is dense or one element.
using BinaryKernel = void (*)(const BinaryParameters&, const Box&);

struct BinaryKernels {
  struct Functions {
    BinaryKernel add, sub, mul, div, min, max, prelu, pow;  // Null where there is none.
  } floats, bytes, int16;
};

}  // namespace twite::cpu
