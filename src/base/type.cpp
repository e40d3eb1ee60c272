#include "twite/type.h"

#include <cmath>

#include "twite/digest.h"
#include "twite/error.h"

namespace twite {

Element::Element(DType dtype, Quantization quantization) : dtype_(dtype) {
  require(is_integer(dtype), "{} cannot be quantized", dtype);
  const size_t count = quantization.scales.size();
  require(count > 0 && count == quantization.zero_points.size(),
          "a quantization has {} scales and {} zero points", count,
          quantization.zero_points.size());
  // Converters give an unused channel a scale of zero.
  for (const float scale : quantization.scales) {
    require(std::isfinite(scale) && scale >= 0, "{} is not a valid quantization scale", scale);
  }
  for (const int32_t zero_point : quantization.zero_points) {
    require(zero_point >= lowest(dtype) && zero_point <= highest(dtype),
            "zero point {} is out of range for {}", zero_point, dtype);
  }
  if (!quantization.per_axis()) quantization.axis = 0;
  quantization_ = std::make_shared<const Quantization>(std::move(quantization));
}

Element::Element(DType dtype, float scale, int32_t zero_point)
    : Element(dtype, Quantization{{scale}, {zero_point}}) {}

bool Element::operator==(const Element& other) const {
  if (dtype_ != other.dtype_) return false;
  if (quantization_ == other.quantization_) return true;
  return quantization_ && other.quantization_ && *quantization_ == *other.quantization_;
}

bool Type::is_static() const {
  return ranked && dtype() != DType::kUnknown && !shape.contains(kUnknownDim);
}

size_t Type::bytes() const {
  require(is_static(), "the size of {} is not known", *this);
  // An empty tensor's other dimensions count too, since loops and strides still use them.
  auto bytes = static_cast<int64_t>(size_of(dtype()));
  for (const int64_t size : shape) {
    require(size >= 0, "{} has a negative dimension", shape);
    require(size <= kMaxTensorBytes / bytes, "{} is larger than the limit of {} bytes a tensor",
            *this, kMaxTensorBytes);
    bytes *= std::max<int64_t>(size, 1);
  }
  return shape.contains(0) ? 0 : static_cast<size_t>(bytes);
}

void Type::check() const {
  for (const int64_t size : shape) {
    require(size >= kUnknownDim, "{} has a negative dimension", shape);
  }
  if (!is_static()) return;
  bytes();
  if (!element.per_axis()) return;
  const Quantization& q = *element.quantization();
  require(q.axis >= 0 && q.axis < rank() && shape[q.axis] == std::ssize(q.scales),
          "{} quantization scales do not fit axis {} of {}", q.scales.size(), q.axis, shape);
}

bool Type::accepts(const Shape& other) const {
  const auto fits = [](int64_t size, int64_t own) { return own == kUnknownDim || own == size; };
  return std::all_of(other.begin(), other.end(), [](int64_t size) { return size >= 0; }) &&
         (!ranked || std::equal(other.begin(), other.end(), shape.begin(), shape.end(), fits));
}

std::string to_string(const Element& element) {
  const Quantization* q = element.quantization();
  if (q == nullptr) return std::string(to_string(element.dtype()));
  if (!q->per_axis()) {
    return formatted("{}({}, {})", element.dtype(), element.scale(), element.zero_point());
  }
  const Digest digest = Digest()
                            .with(std::as_bytes(std::span(q->scales)))
                            .with(std::as_bytes(std::span(q->zero_points)));
  return formatted("{}(axis {}, #{})", element.dtype(), q->axis, digest.low);
}

Digest with_type(Digest digest, const Type& type) {
  if (const Quantization* q = type.element.quantization()) {
    digest = digest.with(std::as_bytes(std::span(q->scales)))
                 .with(std::as_bytes(std::span(q->zero_points)))
                 .with(int64_t{q->axis});
  }
  digest.high += static_cast<uint64_t>(type.dtype());
  return digest.with(std::as_bytes(std::span(type.shape.begin(), type.shape.end())));
}

std::string to_string(const Type& type) {
  if (!type.ranked) return to_string(type.element) + "[...]";
  std::string dims;
  for (const int64_t size : type.shape) {
    dims += (dims.empty() ? "" : ",") + (size == kUnknownDim ? "?" : std::to_string(size));
  }
  return formatted("{}[{}]", type.element, dims);
}

}  // namespace twite
