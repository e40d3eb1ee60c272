#include "formats/onnx/tensors.h"

#include <cstring>

#include "formats/onnx/narrow.h"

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

using enum DType;

// In the order of TensorProto.DataType.
constexpr std::pair<std::string_view, DType> kTypes[] = {
    {"undefined", {}},      {"float", kF32},      {"uint8", kU8},         {"int8", kI8},
    {"uint16", kU16},       {"int16", kI16},      {"int32", kI32},        {"int64", kI64},
    {"string", {}},         {"bool", kBool},      {"float16", kF16},      {"double", kF64},
    {"uint32", kU32},       {"uint64", kU64},     {"complex64", kC64},    {"complex128", {}},
    {"bfloat16", kBF16},    {"float8e4m3fn", {}}, {"float8e4m3fnuz", {}}, {"float8e5m2", {}},
    {"float8e5m2fnuz", {}}, {"uint4", {}},        {"int4", {}},           {"float4e2m1", {}},
    {"float8e8m0", {}},     {"uint2", {}},        {"int2", {}},           {"float6e2m3", {}},
    {"float6e3m2", {}}};

Type checked_type(DType dtype, std::span<const int64_t> dims) {
  Type type{dtype, Shape(dims)};
  for (const int64_t dim : dims) require(dim >= 0, "a dimension is {}", dim);
  type.check();
  return type;
}

// Where each value of a sparse tensor lies, from positions [count] or coordinates [count, rank].
std::vector<int64_t> positions_of(const Tensor& indices, int64_t count, const Shape& shape) {
  const Shape axes = indices.type.rank() == 1 ? Shape{shape.product()} : shape;
  require(indices.shape() == Shape{count} || indices.shape() == Shape{count, shape.size()},
          "{} values cannot have the indices {}", count, indices.type);
  const std::vector<int64_t> coordinates = to_integers(indices);
  std::vector<int64_t> positions(static_cast<size_t>(count));
  auto next = coordinates.begin();
  for (int64_t& position : positions) {
    for (const int64_t size : axes) {
      require(*next >= 0 && *next < size, "index {} is outside {}", *next, shape);
      position = position * size + *next++;
    }
  }
  return positions;
}

}  // namespace

std::string_view type_name(int64_t data_type) {
  if (data_type < 0 || data_type >= std::ssize(kTypes)) {
    unsupported("data type {} is unknown", data_type);
  }
  return kTypes[data_type].first;
}

DType to_dtype(int64_t data_type) {
  const std::string_view name = type_name(data_type);
  const DType dtype = kTypes[data_type].second;
  if (dtype == kUnknown) unsupported("data type {} is not supported", name);
  return dtype;
}

int64_t to_data_type(DType dtype) {
  int64_t data_type = 0;
  while (kTypes[data_type].second != dtype) ++data_type;
  return data_type;
}

Type to_type(const proto::ValueInfo& info) {
  if (!info.is_tensor) unsupported("it is not a dense tensor, as inputs and outputs must be");
  const DType dtype = to_dtype(info.data_type);
  if (!info.dims) return Type::unknown(dtype);
  Type type{dtype};
  for (const int64_t dim : *info.dims) type.shape.push_back(std::max(dim, kUnknownDim));
  return type;
}

Constant::Ptr Tensors::constant(const proto::Tensor& tensor) {
  to_dtype(tensor.data_type);
  return widened(tensor);
}

Constant::Ptr Tensors::widened(const proto::Tensor& tensor) try {
  if (!tensor.sparse.empty()) return scattered(tensor);
  const NarrowType* narrow = NarrowType::find(tensor.data_type);
  if (narrow == nullptr)
    return stored(checked_type(to_dtype(tensor.data_type), tensor.dims), tensor);
  const Type type = checked_type(narrow->wide(), tensor.dims);
  const Type packed{kU8, {(type.elements() * narrow->bits + 7) / 8}};
  return narrow->unpack(stored(packed, tensor), type.shape);
} catch (const Error&) {
  rethrow_within("tensor " + in_quotes(tensor.name));
}

Constant::Ptr Tensors::stored(const Type& type, const proto::Tensor& tensor) {
  if (tensor.is_external) return external_.constant(type, tensor.external_data);
  if (tensor.pieces.size() == 1) return source_.constant(type, tensor.pieces[0]);
  return Constant::of(tensor.integers.empty() ? from_pieces(type, tensor.pieces)
                                              : from_integer_field(type, tensor.integers));
}

Constant::Ptr Tensors::scattered(const proto::Tensor& tensor) {
  const Constant::Ptr values = widened(tensor.sparse[0]);
  const Constant::Ptr indices = constant(tensor.sparse[1]);
  const Type type = checked_type(values->type().dtype(), tensor.dims);
  const auto positions = [=] {
    return positions_of(indices->load(), values->type().elements(), type.shape);
  };
  positions();  // A bad index is reported now.
  return Constant::lazy(type, values->digest().with(indices->digest()), [=] {
    Tensor dense = Tensor::zeros(type);
    const Tensor listed = values->load();
    const size_t size = size_of(type.dtype());
    for (size_t i = 0; const int64_t position : positions()) {
      std::memcpy(&dense.bytes()[static_cast<size_t>(position) * size], &listed.bytes()[i++ * size],
                  size);
    }
    return dense;
  });
}

}  // namespace twite::onnx
