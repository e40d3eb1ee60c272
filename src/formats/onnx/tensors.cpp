#include "formats/onnx/tensors.h"

#include <cstring>

namespace twite::onnx {
namespace {

// Each integer holds the bits of one element, even of a 16-bit float.
Tensor from_integer_field(const Type& type, std::span<const int64_t> integers) {
  require(std::ssize(integers) == type.elements(), "{} values cannot fill {}", integers.size(),
          type);
  const size_t size = size_of(type.dtype());
  Tensor tensor(type);
  std::byte* out = tensor.bytes().data();
  for (const int64_t& integer : integers) {
    std::memcpy(out, &integer, size);
    out += size;
  }
  return tensor;
}

Tensor from_pieces(const Type& type, std::span<const proto::Bytes> pieces) {
  size_t size = 0;
  for (const proto::Bytes piece : pieces) size += piece.size();
  require(size == type.bytes(), "{} bytes cannot fill {}", size, type);
  Tensor tensor(type);
  std::byte* out = tensor.bytes().data();
  for (const proto::Bytes piece : pieces) out = std::copy(piece.begin(), piece.end(), out);
  return tensor;
}

}  // namespace

DType to_dtype(int64_t data_type) {
  using enum DType;
  // In the order of TensorProto.DataType.
  static constexpr std::pair<std::string_view, DType> kTypes[] = {
      {"undefined", {}},      {"float", kF32},      {"uint8", kU8},         {"int8", kI8},
      {"uint16", kU16},       {"int16", kI16},      {"int32", kI32},        {"int64", kI64},
      {"string", {}},         {"bool", kBool},      {"float16", kF16},      {"double", kF64},
      {"uint32", kU32},       {"uint64", kU64},     {"complex64", kC64},    {"complex128", {}},
      {"bfloat16", kBF16},    {"float8e4m3fn", {}}, {"float8e4m3fnuz", {}}, {"float8e5m2", {}},
      {"float8e5m2fnuz", {}}, {"uint4", {}},        {"int4", {}},           {"float4e2m1", {}},
      {"float8e8m0", {}},     {"uint2", {}},        {"int2", {}},           {"float6e2m3", {}},
      {"float6e3m2", {}}};
  if (data_type < 0 || data_type >= std::ssize(kTypes)) {
    unsupported("data type {} is unknown", data_type);
  }
  const auto& [name, dtype] = kTypes[data_type];
  if (dtype == kUnknown) unsupported("data type {} is not supported", name);
  return dtype;
}

Type to_type(const proto::ValueInfo& info) {
  if (!info.is_tensor)
    unsupported("sequences, maps, optionals and sparse values are not supported");
  const DType dtype = to_dtype(info.data_type);
  if (!info.dims) return Type::unknown(dtype);
  Type type{dtype};
  for (const int64_t dim : *info.dims) type.shape.push_back(std::max(dim, kUnknownDim));
  return type;
}

Constant::Ptr to_constant(const proto::Tensor& tensor, const Source& source) try {
  if (tensor.is_external) unsupported("external data is not supported");
  if (!tensor.sparse.empty()) unsupported("sparse tensors are not supported");
  const Type type{to_dtype(tensor.data_type), Shape(tensor.dims)};
  for (const int64_t dim : type.shape) require(dim >= 0, "a dimension is {}", dim);
  type.check();
  if (tensor.pieces.size() == 1) return source.constant(type, tensor.pieces[0]);
  return Constant::of(tensor.integers.empty() ? from_pieces(type, tensor.pieces)
                                              : from_integer_field(type, tensor.integers));
} catch (const Error&) {
  rethrow_within("tensor " + in_quotes(tensor.name));
}

}  // namespace twite::onnx
