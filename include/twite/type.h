// The type of a value: what its elements mean, and its shape.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "twite/digest.h"
#include "twite/dtype.h"
#include "twite/shape.h"

#pragma GCC visibility push(default)
namespace twite {

inline constexpr int64_t kMaxTensorBytes = sizeof(size_t) < 8 ? (1LL << 31) - 1 : 1LL << 34;

// real = scale * (stored - zero_point), for the whole tensor or for each index along `axis`.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;  // As many as scales.
  int axis = 0;

  bool per_axis() const { return scales.size() > 1; }
  bool operator==(const Quantization&) const = default;
};

// A data type with its quantization, if it has one. Cheap to copy.
class Element {
 public:
  Element(DType dtype = DType::kUnknown) : dtype_(dtype) {}
  Element(DType dtype, Quantization quantization);  // Throws unless it is valid for the type.
  Element(DType dtype, float scale, int32_t zero_point);

  DType dtype() const { return dtype_; }
  const Quantization* quantization() const { return quantization_.get(); }
  bool is_quantized() const { return quantization_ != nullptr; }
  bool per_axis() const { return quantization_ && quantization_->per_axis(); }

  // `index` runs along the quantized axis, if there is one. Plain numbers give 1 and 0.
  float scale(int64_t index = 0) const {
    return quantization_ ? quantization_->scales[position(index)] : 1.0F;
  }
  int32_t zero_point(int64_t index = 0) const {
    return quantization_ ? quantization_->zero_points[position(index)] : 0;
  }

  bool operator==(const Element& other) const;

 private:
  size_t position(int64_t index) const { return per_axis() ? static_cast<size_t>(index) : 0; }

  DType dtype_;
  std::shared_ptr<const Quantization> quantization_;
};

struct Type {
  Element element;
  Shape shape;         // A dimension may be kUnknownDim.
  bool ranked = true;  // False when not even the rank is known.

  static Type unknown(Element element = {}) { return {std::move(element), {}, false}; }

  DType dtype() const { return element.dtype(); }
  int rank() const { return shape.size(); }
  bool is_static() const;  // Whether the data type and every dimension are known.
  int64_t elements() const { return shape.product(); }
  size_t bytes() const;  // Throws past kMaxTensorBytes.

  // Whether a tensor of this type may have that shape, once its open sizes are given.
  bool accepts(const Shape& other) const;

  Type with_shape(const Shape& other) const { return {element, other}; }
  Type with_element(Element other) const { return {std::move(other), shape, ranked}; }

  // Throws unless dimensions, size and per-axis quantization make sense together.
  void check() const;

  bool operator==(const Type&) const = default;
};

std::string to_string(const Element& element);  // Different elements give different text.
std::string to_string(const Type& type);
Digest with_type(Digest digest, const Type& type);  // That of `digest` followed by the type.

}  // namespace twite
#pragma GCC visibility pop
