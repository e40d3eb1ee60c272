// Dense row-major data: borrowed (views) or owned (Tensor).
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "twite/error.h"
#include "twite/type.h"

#pragma GCC visibility push(default)
namespace twite {

template <class Void>
struct BasicView {
  Type type;
  Void* data = nullptr;  // Aligned for its data type.

  template <class T>
  using Like = std::conditional_t<std::is_const_v<Void>, const T, T>;

  const Shape& shape() const { return type.shape; }
  DType dtype() const { return type.dtype(); }
  std::span<Like<std::byte>> bytes() const {
    return {static_cast<Like<std::byte>*>(data), type.bytes()};
  }
  template <class T>
  std::span<Like<T>> as() const {
    require(dtype() == dtype_of<T>(), "a tensor of {} was read as {}", dtype(), dtype_of<T>());
    return {static_cast<Like<T>*>(data), static_cast<size_t>(type.elements())};
  }

  operator BasicView<const void>() const
    requires(!std::is_const_v<Void>)
  {
    return {type, data};
  }
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

// A view that keeps its memory alive. Copies share that memory.
class Tensor : public View {
 public:
  Tensor() = default;
  explicit Tensor(Type static_type);  // Uninitialised, and aligned to 64 bytes.
  Tensor(View view, std::shared_ptr<const void> owner)
      : View(std::move(view)), owner_(std::move(owner)) {}

  static Tensor zeros(Type type);  // Quantized types hold their zero point.
  static Tensor copy_of(const ConstView& view);

  // Stored numbers in row-major order, converted to the type's data type. One value fills it.
  static Tensor from_reals(Type type, std::span<const double> values);
  static Tensor from_integers(Type type, std::span<const int64_t> values);

  // Stands for these real numbers as nearly as it can: integers round to even, and saturate.
  static Tensor nearest_to(Type type, std::vector<double> reals);

 private:
  std::shared_ptr<const void> owner_;
};

// The real numbers that a tensor stands for, dequantized if need be.
std::vector<double> to_reals(const ConstView& view);

// Complex numbers as f32 [elements, 2]; any other view as it is.
ConstView as_real_parts(const ConstView& view);

// The stored numbers of a tensor of integers or bools.
std::vector<int64_t> to_integers(const ConstView& view);

}  // namespace twite
#pragma GCC visibility pop
