#include "formats/onnx/narrow.h"

#include <cmath>
#include <cstring>
#include <limits>

namespace twite::onnx {
namespace {

using enum NarrowType::Kind;

constexpr NarrowType kTypes[] = {
    {17, 8, kLastIsNan, 3, 7},      // float8e4m3fn
    {18, 8, kUnsignedZero, 3, 8},   // float8e4m3fnuz
    {19, 8, kIeee, 2, 15},          // float8e5m2
    {20, 8, kUnsignedZero, 2, 16},  // float8e5m2fnuz
    {21, 4, kUnsigned},             // uint4
    {22, 4, kSigned},               // int4
    {23, 4, kFinite, 1, 1},         // float4e2m1
    {25, 2, kUnsigned},             // uint2
    {26, 2, kSigned},               // int2
};

// Each byte stands for a row of `table`.
template <size_t RowBytes>
void look_up(std::span<const uint8_t> bytes, const std::byte* table, std::span<std::byte> out) {
  const size_t whole = out.size() / RowBytes;
  for (size_t i = 0; i < whole; ++i) {
    std::memcpy(&out[i * RowBytes], table + bytes[i] * RowBytes, RowBytes);
  }
  if (const size_t tail = out.size() % RowBytes; tail > 0) {
    std::memcpy(&out[whole * RowBytes], table + bytes[whole] * RowBytes, tail);
  }
}

}  // namespace

const NarrowType* NarrowType::find(int64_t data_type) {
  for (const NarrowType& type : kTypes) {
    if (type.data_type == data_type) return &type;
  }
  return nullptr;
}

DType NarrowType::wide() const {
  return kind == kSigned ? DType::kI8 : kind == kUnsigned ? DType::kU8 : DType::kF32;
}

double NarrowType::decode(int code) const {
  const int sign = 1 << (bits - 1);
  if (kind == kUnsigned) return code;
  if (kind == kSigned) return (code ^ sign) - sign;

  const int magnitude = code % sign;
  const int one = 1 << mantissa_bits;
  const int exponent = magnitude / one;
  if ((kind == kLastIsNan && magnitude == sign - 1) || (kind == kUnsignedZero && code == sign) ||
      (kind == kIeee && magnitude > sign - one)) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const double value = kind == kIeee && magnitude == sign - one
                           ? std::numeric_limits<double>::infinity()
                           : std::ldexp(magnitude % one + (exponent > 0 ? one : 0),
                                        std::max(exponent, 1) - bias - mantissa_bits);
  return code < sign ? value : -value;
}

Constant::Ptr NarrowType::unpack(const Constant::Ptr& bytes, const Shape& shape) const {
  const Type type{wide(), shape};
  return Constant::lazy(type, bytes->digest().with(data_type), [narrow = *this, bytes, type] {
    std::vector<double> values;
    for (int byte = 0; byte < 256; ++byte) {
      for (int shift = 0; shift < 8; shift += narrow.bits) {
        values.push_back(narrow.decode((byte >> shift) % (1 << narrow.bits)));
      }
    }
    const Tensor table = Tensor::from_reals(type.with_shape({std::ssize(values)}), values);
    const size_t row = table.type.bytes() / 256;
    const auto look_up_rows = row == 2 ? look_up<2> : row == 4 ? look_up<4> : look_up<8>;
    const Tensor packed = bytes->load();
    Tensor result(type);
    look_up_rows(packed.as<uint8_t>(), table.bytes().data(), result.bytes());
    return result;
  });
}

}  // namespace twite::onnx
