#include "twite/dtype.h"

#include <array>
#include <limits>

namespace twite {
namespace {

struct Description {
  std::string_view name;
  size_t size;
};

constexpr std::array<Description, 15> kDescriptions = {{
    {"unknown", 0},
    {"bool", 1},
    {"int8", 1},
    {"uint8", 1},
    {"int16", 2},
    {"uint16", 2},
    {"int32", 4},
    {"uint32", 4},
    {"int64", 8},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
}};

}  // namespace

std::string_view to_string(DType dtype) {
  return kDescriptions.at(static_cast<size_t>(dtype)).name;
}

size_t size_of(DType dtype) { return kDescriptions.at(static_cast<size_t>(dtype)).size; }

int64_t lowest(DType dtype) {
  return dtype == DType::kBool || is_unsigned(dtype) ? 0 : -highest(dtype) - 1;
}

int64_t highest(DType dtype) {
  if (!is_integer(dtype)) return 1;
  if (size_of(dtype) == 8) return std::numeric_limits<int64_t>::max();
  return (int64_t{1} << (8 * size_of(dtype) - (is_unsigned(dtype) ? 0 : 1))) - 1;
}

}  // namespace twite
