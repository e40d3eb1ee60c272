#include "twite/shape.h"

#include "twite/error.h"

namespace twite {
namespace {

int checked_rank(int64_t rank) {
  require(rank >= 0, "a tensor has too few axes");
  if (rank > kMaxRank) unsupported("{} axes are more than the limit of {}", rank, kMaxRank);
  return static_cast<int>(rank);
}

}  // namespace

Dims::Dims(std::span<const int64_t> values) : size_(checked_rank(std::ssize(values))) {
  std::copy(values.begin(), values.end(), begin());
}

Dims Dims::filled(int size, int64_t value) {
  Dims result;
  result.size_ = checked_rank(size);
  std::fill(result.begin(), result.end(), value);
  return result;
}

Dims Dims::range(int first, int last) {
  Dims result;
  for (int value = first; value < last; ++value) result.push_back(value);
  return result;
}

void Dims::insert(int index, int64_t value) {
  if (index < 0 || index > size_) out_of_range(index);
  size_ = checked_rank(size_ + 1);
  for (int i = size_ - 1; i > index; --i) (*this)[i] = (*this)[i - 1];
  (*this)[index] = value;
}

void Dims::erase(int index) { *this = slice(0, index).joined(slice(index + 1)); }

Dims Dims::slice(int first, int last) const {
  if (first < 0 || first > last) out_of_range(first);
  if (last > size_) out_of_range(last - 1);
  return Dims(std::span(begin() + first, begin() + last));
}

Dims Dims::with(int index, int64_t value) const {
  Dims result = *this;
  result[index] = value;
  return result;
}

Dims Dims::joined(const Dims& other) const {
  Dims result = *this;
  for (const int64_t value : other) result.push_back(value);
  return result;
}

Dims Dims::picked(const Dims& indices) const {
  Dims result;
  for (const int64_t index : indices) result.push_back((*this)[index]);
  return result;
}

int64_t Dims::product() const {
  int64_t result = 1;
  for (const int64_t value : *this) result = checked_mul(result, value);
  return result;
}

void Dims::out_of_range(int64_t index) const { fail("{} has no axis {}", *this, index); }

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (const int64_t value : dims) text += (text.size() > 1 ? "," : "") + std::to_string(value);
  return text + "]";
}

int normalize_axis(int64_t axis, int rank) {
  require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (int i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    require(shorter[i] == 1 || shorter[i] == size, "shapes {} and {} do not broadcast", a, b);
  }
  return result;
}

Dims strides_of(const Shape& shape) {
  Dims strides = Dims::filled(shape.size(), 1);
  for (int i = shape.size() - 1; i > 0; --i) strides[i - 1] = checked_mul(strides[i], shape[i]);
  return strides;
}

Dims broadcast_strides(const Shape& shape, const Shape& target) {
  Dims strides = strides_of(shape);
  for (int i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) strides[i] = 0;
  }
  return Dims::filled(target.size() - shape.size(), 0).joined(strides);
}

bool is_permutation(const Dims& order) {
  const Dims identity = Dims::range(0, order.size());
  return std::is_permutation(order.begin(), order.end(), identity.begin());
}

Dims inverse_permutation(const Dims& order) {
  Dims inverse = order;
  for (int i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  return inverse;
}

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), "a size overflows: {} + {}", a, b);
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), "a size overflows: {} * {}", a, b);
  return product;
}

}  // namespace twite
