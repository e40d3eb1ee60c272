// Shapes and other per-axis lists, stored inline.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#pragma GCC visibility push(default)
namespace twite {

inline constexpr int kMaxRank = 12;
inline constexpr int64_t kUnknownDim = -1;

// Up to kMaxRank integers, one per axis. A bad index or length throws Error.
class Dims {
 public:
  using value_type = int64_t;
  using const_iterator = const int64_t*;

  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.end())) {}
  explicit Dims(std::span<const int64_t> values);
  static Dims filled(int size, int64_t value);
  static Dims range(int first, int last);  // first, first + 1, ..., last - 1

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t operator[](int64_t index) const { return values_[checked(index)]; }
  int64_t& operator[](int64_t index) { return values_[checked(index)]; }
  int64_t back() const { return (*this)[size_ - 1]; }
  int64_t& back() { return (*this)[size_ - 1]; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + size_; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return begin() + size_; }

  void push_back(int64_t value) { insert(size_, value); }
  void insert(int index, int64_t value);
  void erase(int index);

  Dims slice(int first, int last) const;
  Dims slice(int first) const { return slice(first, size_); }
  Dims with(int index, int64_t value) const;
  Dims joined(const Dims& other) const;
  Dims picked(const Dims& indices) const;  // result[i] = (*this)[indices[i]]
  bool contains(int64_t value) const { return std::find(begin(), end(), value) != end(); }
  int64_t product() const;  // Throws on overflow.

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  [[noreturn]] void out_of_range(int64_t index) const;
  size_t checked(int64_t index) const {
    if (index < 0 || index >= size_) [[unlikely]] {
      out_of_range(index);
    }
    return static_cast<size_t>(index);
  }

  std::array<int64_t, kMaxRank> values_{};
  int size_ = 0;
};

using Shape = Dims;

std::string to_string(const Dims& dims);

// Turns an axis that may count from the end into one in [0, rank).
int normalize_axis(int64_t axis, int rank);

// The shape that NumPy's broadcasting gives.
Shape broadcast_shapes(const Shape& a, const Shape& b);

// Row-major strides, in elements.
Dims strides_of(const Shape& shape);

// The strides that read `shape` as if it were `target`: zero along broadcast axes.
Dims broadcast_strides(const Shape& shape, const Shape& target);

bool is_permutation(const Dims& order);
Dims inverse_permutation(const Dims& order);

// Arithmetic on sizes from a model, which throws Error on overflow.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_mul(int64_t a, int64_t b);

}  // namespace twite
#pragma GCC visibility pop
