#include "formats/tflite/tensors.h"

#include <utility>

namespace twite::tflite {
namespace {

DType dtype_from(schema::TensorType type) {
  using enum schema::TensorType;
  using enum DType;
  constexpr std::pair<schema::TensorType, DType> kTypes[] = {
      {BOOL, kBool},     {INT8, kI8},     {UINT8, kU8},    {INT16, kI16},    {UINT16, kU16},
      {INT32, kI32},     {UINT32, kU32},  {INT64, kI64},   {UINT64, kU64},   {FLOAT16, kF16},
      {BFLOAT16, kBF16}, {FLOAT32, kF32}, {FLOAT64, kF64}, {COMPLEX64, kC64}};
  for (const auto& [stored, dtype] : kTypes) {
    if (stored == type) return dtype;
  }
  return kUnknown;
}

// Converters leave parameters on floats, indices and biases too, where no kernel reads them.
Element element_of(const schema::Tensor& tensor, int rank) {
  const DType dtype = dtype_from(tensor.type());
  const schema::QuantizationParameters* stored = tensor.quantization();
  if (stored == nullptr || !is_integer(dtype) || size_of(dtype) > 2) return dtype;

  Quantization quantization{.scales = items(stored->scale())};
  if (quantization.scales.empty() || quantization.scales == std::vector{0.0F}) return dtype;
  for (int64_t zero_point : items(stored->zero_point())) {
    require(std::in_range<int32_t>(zero_point), "zero point {} is out of range", zero_point);
    quantization.zero_points.push_back(static_cast<int32_t>(zero_point));
  }
  if (quantization.zero_points.size() == 1) {
    quantization.zero_points.resize(quantization.scales.size(), quantization.zero_points[0]);
  }
  if (quantization.per_axis() && rank > 1) quantization.axis = stored->quantized_dimension();
  return {dtype, std::move(quantization)};
}

}  // namespace

Type saved_type(const schema::Tensor& tensor) {
  try {
    const Shape shape = dims(tensor.shape());
    Type type{element_of(tensor, shape.size()), shape};
    type.check();
    return type;
  } catch (const Error&) {
    rethrow_within("tensor " + in_quotes(text(tensor.name())));
  }
}

Type declared_type(const schema::Tensor& tensor) {
  Type type = saved_type(tensor);
  const Dims signature = dims(tensor.shape_signature());
  if (signature.size() != type.rank()) return type;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (signature[axis] < 0) type.shape[axis] = kUnknownDim;
  }
  return type;
}

void require_supported(const schema::Tensor& tensor) {
  const auto refuse = [&](std::string_view what) {
    unsupported("tensor {} {}, which is not supported", in_quotes(text(tensor.name())), what);
  };
  if (dtype_from(tensor.type()) == DType::kUnknown) {
    const std::string name = EnumNameTensorType(tensor.type());
    refuse("has type " + (name.empty() ? std::to_string(static_cast<int>(tensor.type())) : name));
  }
  if (tensor.sparsity() != nullptr) refuse("is sparse");
  if (tensor.external_buffer() != 0) refuse("is stored in another file");
  if (tensor.quantization() != nullptr && tensor.quantization()->details() != nullptr) {
    refuse("is quantized by blocks or by a custom scheme");
  }
}

Constant::Ptr initial_contents(const File& file, const schema::Tensor& tensor) {
  const Type type = saved_type(tensor);
  try {
    const std::span<const std::byte> bytes = file.data_of(tensor);
    if (!bytes.empty()) return file.source().constant(type, bytes);
    if (!type.is_static() || (!tensor.is_variable() && type.elements() > 0)) return nullptr;
    return Constant::lazy(type, Digest().with("zeros"), [type] { return Tensor::zeros(type); });
  } catch (const Error&) {
    rethrow_within("tensor " + in_quotes(text(tensor.name())));
  }
}

}  // namespace twite::tflite
