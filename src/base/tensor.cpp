#include "twite/tensor.h"

#include <cmath>

#include "base/buffer.h"
#include "base/numbers.h"

namespace twite {
namespace {

template <class T>
Tensor from_numbers(Type type, std::span<const T> values) {
  Tensor tensor(std::move(type));
  const int64_t count = tensor.type.elements();
  if (values.size() == 1) {
    for (int64_t i = 0; i < count; ++i) store(values, tensor, {i});
  } else {
    require(std::ssize(values) == count, "{} values cannot fill {}", values.size(), tensor.type);
    store(values, tensor);
  }
  return tensor;
}

// Calls body(position, index along the quantized axis) for each element.
template <class Body>
void for_each_channel_index(const Type& type, const Body& body) {
  const bool per_axis = type.element.per_axis();
  const int axis = per_axis ? type.element.quantization()->axis : 0;
  const int64_t stride = per_axis ? strides_of(type.shape)[axis] : 1;
  const int64_t count = type.elements();
  for (int64_t i = 0; i < count; ++i) body(i, per_axis ? i / stride % type.shape[axis] : 0);
}

}  // namespace

Tensor::Tensor(Type static_type) : View{std::move(static_type)} {
  type.check();
  auto buffer = std::make_shared<Buffer>(type.bytes());
  data = buffer->data();
  owner_ = std::move(buffer);
}

Tensor Tensor::zeros(Type type) {
  Tensor tensor(std::move(type));
  const Element& element = tensor.type.element;
  if (element.per_axis() || (element.zero_point() != 0 && size_of(element.dtype()) > 1)) {
    for_each_channel_index(tensor.type, [&](int64_t i, int64_t channel) {
      store_one<int64_t>(element.zero_point(channel), tensor, i);
    });
  } else {
    std::fill_n(tensor.bytes().data(), tensor.bytes().size(),
                static_cast<std::byte>(element.zero_point()));
  }
  return tensor;
}

Tensor Tensor::copy_of(const ConstView& view) {
  Tensor tensor(view.type);
  std::copy_n(view.bytes().data(), view.bytes().size(), tensor.bytes().data());
  return tensor;
}

Tensor Tensor::from_reals(Type type, std::span<const double> values) {
  return from_numbers(std::move(type), values);
}

Tensor Tensor::from_integers(Type type, std::span<const int64_t> values) {
  return from_numbers(std::move(type), values);
}

Tensor Tensor::nearest_to(Type type, std::vector<double> reals) {
  const DType dtype = type.dtype();
  require(std::ssize(reals) == type.elements(), "{} values cannot fill {}", reals.size(), type);
  if (is_integer(dtype)) {
    for_each_channel_index(type, [&, &element = type.element](int64_t i, int64_t channel) {
      const double stored =
          std::nearbyint(reals[i] / element.scale(channel)) + element.zero_point(channel);
      reals[i] = std::clamp(stored, static_cast<double>(lowest(dtype)),
                            static_cast<double>(highest(dtype)));
    });
  }
  return from_reals(std::move(type), reals);
}

ConstView as_real_parts(const ConstView& view) {
  if (view.dtype() != DType::kC64) return view;
  return {{DType::kF32, {view.type.elements(), 2}}, view.data};
}

std::vector<double> to_reals(const ConstView& view) {
  std::vector<double> values(static_cast<size_t>(view.type.elements()));
  load(view, {}, values);
  if (const Element& element = view.type.element; element.is_quantized()) {
    for_each_channel_index(view.type, [&](int64_t i, int64_t channel) {
      values[i] = (values[i] - element.zero_point(channel)) * element.scale(channel);
    });
  }
  return values;
}

std::vector<int64_t> to_integers(const ConstView& view) {
  require(is_integer(view.dtype()) || view.dtype() == DType::kBool, "integers are needed, not {}",
          view.dtype());
  std::vector<int64_t> values(static_cast<size_t>(view.type.elements()));
  load(view, {}, values);
  return values;
}

}  // namespace twite
