// How reference kernels walk tensors of any rank and data type.
#pragma once

#include <array>
#include <initializer_list>
#include <span>

#include "base/numbers.h"
#include "twite/op.h"

namespace twite {

// Walks a shape in row-major order as runs, following several strided operands at once. Axes that
// every operand steps through evenly are merged, so runs are as long as they can be.
class Rows {
 public:
  static constexpr int kMaxOperands = 4;
  static constexpr int64_t kChunk = 256;  // A length that suits buffers on the stack.

  Rows(const Shape& shape, std::span<const Dims> strides, int64_t max_length = kChunk);
  Rows(const Shape& shape, std::initializer_list<Dims> strides, int64_t max_length = kChunk)
      : Rows(shape, std::span(strides.begin(), strides.end()), max_length) {}

  explicit operator bool() const { return position_ < count_; }
  void operator++();

  int64_t position() const { return position_; }  // Of the run's first element, in a dense tensor.
  size_t length() const {
    return static_cast<size_t>(std::min(max_length_, axes_[0].size - axes_[0].index));
  }
  Run run(size_t operand) const { return {offsets_[operand], axes_[0].strides[operand]}; }

 private:
  struct Axis {
    int64_t size = 1;
    int64_t index = 0;
    std::array<int64_t, kMaxOperands> strides{};
  };

  std::array<Axis, kMaxRank> axes_;  // The innermost first.
  int rank_ = 0;
  std::array<int64_t, kMaxOperands> offsets_{};
  int64_t position_ = 0;
  int64_t count_;
  int64_t max_length_;
};

// output = function(inputs...), element by element, on broadcast stored numbers read as T.
template <class T, size_t kArity, class Function>
void map_elements(Inputs inputs, const View& output, const Function& function) {
  std::array<Dims, kArity> strides;
  for (size_t k = 0; k < kArity; ++k) {
    strides[k] = broadcast_strides(inputs[k].shape(), output.shape());
  }
  const auto apply = [&](const auto& operands, size_t i) {
    if constexpr (kArity == 1) {
      return function(operands[0][i]);
    } else {
      return function(operands[0][i], operands[1][i]);
    }
  };
  std::array<std::array<T, Rows::kChunk>, kArity> operands;
  std::array<T, Rows::kChunk> results;
  for (Rows rows(output.shape(), strides); rows; ++rows) {
    const size_t length = rows.length();
    for (size_t k = 0; k < kArity; ++k) {
      load(inputs[k], rows.run(k), std::span(operands[k].data(), length));
    }
    for (size_t i = 0; i < length; ++i) results[i] = static_cast<T>(apply(operands, i));
    store(std::span(results.data(), length), output, {rows.position()});
  }
}

// A shape as [outer, length, inner] around one axis: outer * inner lines of `length` elements.
struct Lines {
  Lines(const Shape& shape, int axis)
      : outer(shape.slice(0, axis).product()),
        length(shape[axis]),
        inner(shape.slice(axis + 1).product()) {}

  int64_t count() const { return outer * inner; }
  Run operator[](int64_t line) const {
    return {line / inner * length * inner + line % inner, inner};
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Elements of any type, at offset + index . strides.
template <class Void>
struct Strided {
  Void* data;
  int64_t offset;
  Dims strides;
};

void copy_strided(const Shape& shape, size_t element_size, const Strided<const void>& from,
                  const Strided<void>& to);

}  // namespace twite
