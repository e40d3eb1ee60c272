// ONNX's types and tensors in Twite's terms. Each function throws Unsupported where it has none.
#pragma once

#include "formats/importer.h"
#include "formats/onnx/external_data.h"
#include "formats/onnx/proto.h"

namespace twite::onnx {

std::string_view type_name(int64_t data_type);
DType to_dtype(int64_t data_type);
int64_t to_data_type(DType dtype);
Type to_type(const proto::ValueInfo& info);

// Reads the tensors of one model.
class Tensors {
 public:
  explicit Tensors(const Source& source) : source_(source), external_(source.path) {}

  Constant::Ptr constant(const proto::Tensor& tensor);

  // Also takes a NarrowType, and gives its values in a wider one.
  Constant::Ptr widened(const proto::Tensor& tensor);

  const ExternalData& external() const { return external_; }

 private:
  Constant::Ptr stored(const Type& type, const proto::Tensor& tensor);
  Constant::Ptr scattered(const proto::Tensor& tensor);

  const Source& source_;
  ExternalData external_;
};

}  // namespace twite::onnx
