// ONNX's types and tensors in Twite's terms. Each function throws Unsupported where it has none.
#pragma once

#include "formats/importer.h"
#include "formats/onnx/proto.h"

namespace twite::onnx {

DType to_dtype(int64_t data_type);
Type to_type(const proto::ValueInfo& info);
Constant::Ptr to_constant(const proto::Tensor& tensor, const Source& source);

}  // namespace twite::onnx
