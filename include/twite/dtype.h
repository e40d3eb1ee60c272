// The types of a tensor's elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#pragma GCC visibility push(default)
namespace twite {

enum class DType : uint8_t {
  kUnknown,
  kBool,  // One byte; any value but 0 is true.
  kI8,
  kU8,
  kI16,
  kU16,
  kI32,
  kU32,
  kI64,
  kU64,
  kF16,
  kBF16,
  kF32,
  kF64,
  kC64,  // A real and an imaginary f32.
};

std::string_view to_string(DType dtype);  // As NumPy names it.
size_t size_of(DType dtype);
inline size_t alignment_of(DType dtype) {
  return size_of(dtype == DType::kC64 ? DType::kF32 : dtype);
}

constexpr bool is_integer(DType dtype) { return dtype >= DType::kI8 && dtype <= DType::kU64; }
constexpr bool is_float(DType dtype) { return dtype >= DType::kF16 && dtype <= DType::kF64; }
constexpr bool is_narrow_float(DType dtype) {
  return dtype == DType::kF16 || dtype == DType::kBF16;
}
constexpr bool is_unsigned(DType dtype) {
  using enum DType;
  return dtype == kU8 || dtype == kU16 || dtype == kU32 || dtype == kU64;
}

// The range of an integer type or bool. For uint64 it ends at the largest int64.
int64_t lowest(DType dtype);
int64_t highest(DType dtype);

template <class T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
consteval DType dtype_of() {
  using enum DType;
  constexpr bool kSigned = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? kF32 : kF64;
  if (sizeof(T) == 1) return kSigned ? kI8 : kU8;
  if (sizeof(T) == 2) return kSigned ? kI16 : kU16;
  if (sizeof(T) == 4) return kSigned ? kI32 : kU32;
  return kSigned ? kI64 : kU64;
}

}  // namespace twite
#pragma GCC visibility pop
