#include "explain/inputs.h"

#include <algorithm>
#include <cmath>

namespace twite {

Tensor seeded_tensor(const Type& type, uint64_t seed) {
  const DType dtype = type.dtype();
  if (dtype == DType::kC64) {
    const Tensor parts = seeded_tensor({DType::kF32, {type.elements(), 2}}, seed);
    return Tensor::copy_of({type, parts.data});
  }
  const bool is_signal = is_integer(dtype) && (type.element.is_quantized() || size_of(dtype) <= 2);
  const double low = is_signal ? static_cast<double>(lowest(dtype)) : 0;
  const double high = is_signal ? static_cast<double>(highest(dtype)) : 1;
  std::vector<double> values(type.bytes() / size_of(dtype));
  for (double& value : values) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator.
    value = low + (high - low) * std::ldexp(static_cast<double>(seed >> 32), -32);
    if (!is_float(dtype)) value = std::round(value);
  }
  return Tensor::from_reals(type, values);
}

namespace explain {
namespace {

Shape with_channels_first(Shape shape) {
  if (shape.size() > 2) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

// Of `batch` matrices with this many rows.
std::vector<double> transposed(std::span<const double> values, int64_t batch, int64_t rows) {
  std::vector<double> result(values.size());
  const int64_t size = values.empty() ? 0 : std::ssize(values) / batch;
  const int64_t columns = values.empty() ? 0 : size / rows;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t inner = i % size;
    result[i - inner + inner % columns * rows + inner / columns] = values[i];
  }
  return result;
}

}  // namespace

Tensor seeded_input(const Model& model, size_t index) {
  return seeded_tensor(model.inputs[index].example_type(), index);
}

Shape with_channels_last(const Shape& shape) {
  Shape result = shape;
  if (shape.size() > 2) std::rotate(result.begin() + 1, result.begin() + 2, result.end());
  return result;
}

std::vector<double> with_channels_last(std::span<const double> values, const Shape& shape) {
  return transposed(values, shape[0], shape[1]);
}

Tensor converted(const ConstView& given, const TensorInfo& input) {
  Shape shape = given.shape();
  const bool fits = input.type.accepts(shape);
  if (fits && given.type.element == input.type.element) return Tensor::copy_of(given);

  std::vector<double> values = to_reals(given);
  if (!fits && input.type.accepts(with_channels_last(shape))) {
    values = with_channels_last(values, shape);
    shape = with_channels_last(shape);
  } else if (!fits && input.type.accepts(with_channels_first(shape))) {
    values = transposed(values, shape[0], shape.slice(1, shape.size() - 1).product());
    shape = with_channels_first(shape);
  } else if (!fits) {
    require(input.type.is_static() && input.type.elements() == std::ssize(values),
            "input {} is {}, which cannot take {}", in_quotes(input.name), input.type, given.type);
    shape = input.type.shape;
  }
  if (const Element& element = input.type.element; is_integer(element.dtype())) {
    require(!element.per_axis(), "input {} is quantized per channel", in_quotes(input.name));
    for (double& value : values) {
      value = std::clamp(std::nearbyint(value / element.scale()) + element.zero_point(),
                         static_cast<double>(lowest(element.dtype())),
                         static_cast<double>(highest(element.dtype())));
    }
  }
  return Tensor::from_reals(input.type.with_shape(shape), values);
}

}  // namespace explain
}  // namespace twite
