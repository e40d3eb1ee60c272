// ONNX passes plain integers around, with scales and zero points as operands. Where those are
// constant they become part of a type, which a bitcast attaches or drops.
#pragma once

#include "formats/onnx/lower/common.h"

namespace twite::onnx {

// The element type for parameters along `axis`. A null scale is 1, and a null zero point 0.
Element quantized(DType dtype, Value scale, Value zero_point, int axis = 0);

Value attach(Value x, Value scale, Value zero_point, int axis = 0);
inline Value detach(Value x) { return bitcast(x, x.dtype()); }

// Bytes that span the range of `x`, their scale and their zero point.
std::vector<Value> quantize_dynamically(Value x);

// (a - a_zero) times (b - b_zero) in int32. Zero points may be null, or vary from run to run, along
// the rows of a and along the columns of b.
Value integer_product(Value a, Value b, Value a_zero, Value b_zero);

// That times the scales, plus a float bias if there is one.
Value real_product(Value a, Value b, Value a_scale, Value b_scale, Value a_zero, Value b_zero,
                   Value bias);

}  // namespace twite::onnx
