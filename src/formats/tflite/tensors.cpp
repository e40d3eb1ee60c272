#include "formats/tflite/tensors.h"

#include <utility>

#include "formats/tflite/circle.h"
#include "formats/tflite/encodings.h"

namespace twite::tflite {
namespace {

bool is_uint4(schema::TensorType type) {
  return type == schema::TensorType::UINT4 || type == circle::type(circle::TensorType::UINT4);
}

// Integers narrower than a byte load as int8.
int packed_bits(schema::TensorType type) {
  using enum schema::TensorType;
  return type == INT4 || is_uint4(type) ? 4 : type == INT2 ? 2 : 0;
}

const schema::BlockwiseQuantization* blocks_of(const schema::Tensor& tensor) {
  const schema::QuantizationParameters* stored = tensor.quantization();
  return stored ? stored->details_as_BlockwiseQuantization() : nullptr;
}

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
  if (circle::is_ggml(type)) return kF32;
  return packed_bits(type) != 0 ? kI8 : kUnknown;
}

// Converters leave parameters on floats, indices and biases too, where no kernel reads them.
Element element_of(const schema::Tensor& tensor, int rank) {
  if (blocks_of(tensor) != nullptr) return DType::kF32;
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

// The tensor's numbers as `type`, which has a whole one for each element.
Constant::Ptr stored_numbers(const File& file, const schema::Tensor& tensor, const Type& type) {
  const schema::SparsityParameters* sparsity = tensor.sparsity();
  const Type listed = sparsity ? Type{type.dtype(), {count_listed(type.shape, *sparsity)}} : type;
  const int bits = packed_bits(tensor.type());
  const Type bytes{DType::kU8, {(listed.elements() * bits + 7) / 8}};
  Constant::Ptr numbers = file.source().constant(bits ? bytes : listed, file.data_of(tensor));
  if (bits) numbers = unpacked(numbers, listed, bits, !is_uint4(tensor.type()));
  return sparsity ? densified(numbers, type, *sparsity, file) : numbers;
}

// The scales and zero points are tensors of the subgraph.
Constant::Ptr blockwise_reals(const File& file, const schema::SubGraph& subgraph,
                              const schema::Tensor& tensor, const Shape& shape) {
  const auto numbers = [&](const schema::Tensor& stored) {
    require_supported(file, stored);
    return stored_numbers(file, stored, {dtype_from(stored.type()), saved_type(stored).shape});
  };
  const auto parameters = [&](int32_t index) {
    return numbers(at(subgraph.tensors(), index, "tensor"));
  };
  const schema::BlockwiseQuantization& blocks = *blocks_of(tensor);
  Shape block = dims(blocks.block_shape());
  if (block.empty())
    block = Shape::filled(shape.size(), 1).with(shape.size() - 1, blocks.block_size());
  return dequantized(numbers(tensor), block, parameters(blocks.scales()),
                     blocks.zero_points() < 0 ? nullptr : parameters(blocks.zero_points()));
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

void require_supported(const File& file, const schema::Tensor& tensor) {
  const auto refuse = [&](std::string_view what) {
    unsupported("tensor {} {}, which is not supported", in_quotes(text(tensor.name())), what);
  };
  if (dtype_from(tensor.type()) == DType::kUnknown) {
    const std::string name =
        tensor.type() < schema::TensorType::FLOAT32
            ? EnumNameTensorType(static_cast<circle::TensorType>(tensor.type()))
            : EnumNameTensorType(tensor.type());
    refuse("has type " + (name.empty() ? std::to_string(static_cast<int>(tensor.type())) : name));
  }
  if (file.is_encoded(tensor)) {
    refuse(file.is_circle() ? "is compressed by Huffman coding" : "is stored in another file");
  }
  if (file.is_circle() && tensor.quantization() && tensor.quantization()->details()) {
    refuse("is quantized by MX, by blocks or by a custom scheme");
  }
  if (tensor.quantization() != nullptr && tensor.quantization()->details() != nullptr &&
      blocks_of(tensor) == nullptr) {
    refuse("is quantized along several axes or by a custom scheme");
  }
}

void require_plain(const schema::Tensor& tensor) {
  if (packed_bits(tensor.type()) != 0 || tensor.sparsity() || blocks_of(tensor) ||
      circle::is_ggml(tensor.type())) {
    unsupported("tensor {} is packed, sparse or quantized by blocks, as only a constant may be",
                in_quotes(text(tensor.name())));
  }
}

Constant::Ptr initial_contents(const File& file, const schema::SubGraph& subgraph,
                               const schema::Tensor& tensor) {
  const Type type = saved_type(tensor);
  try {
    if (!type.is_static()) {
      require(type.dtype() == DType::kUnknown || file.data_of(tensor).empty(),
              "a constant cannot be {}", type);
      return nullptr;
    }
    if (circle::is_ggml(tensor.type())) return circle::ggml_reals(file, tensor, type);
    if (blocks_of(tensor)) return blockwise_reals(file, subgraph, tensor, type.shape);
    if (tensor.sparsity() || !file.data_of(tensor).empty())
      return stored_numbers(file, tensor, type);
    if (!file.is_variable(tensor) && type.elements() > 0) return nullptr;
    return Constant::lazy(type, Digest().with("zeros"), [type] { return Tensor::zeros(type); });
  } catch (const Error&) {
    rethrow_within("tensor " + in_quotes(text(tensor.name())));
  }
}

}  // namespace twite::tflite
