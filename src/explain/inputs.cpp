#include "explain/inputs.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "convert/steps.h"
#include "twite/ops/movement.h"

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

using conversion::channels_last_order;

Tensor transposed(const ConstView& view, const Dims& order) {
  return compute(ops::Transpose{order}, {&view, 1})[0];
}

enum class Layout : uint8_t { kAsShaped, kChannelsFirst, kChannelsLast };

// Where equal sizes hide the place of the channels, the nearest convolution or pool shows it.
Layout layout_of(const ModelInput& place, const Shape& shape) {
  const auto& [model, input] = place;
  const int rank = shape.size();
  if (rank < 3 || shape.picked(channels_last_order(rank)) != shape ||
      !model.inputs[input].type.accepts(shape)) {
    return Layout::kAsShaped;
  }
  std::vector<Type> types;
  for (const Value value : model.graph->inputs()) types.push_back(value.type());
  types[input] = types[input].with_shape(shape);
  Model sized = model;
  sized.graph = specialize(*model.graph, types);
  const int64_t axis = conversion::input_channel_axes(sized)[input];
  if (axis == 1) return Layout::kChannelsFirst;
  return axis == rank - 1 ? Layout::kChannelsLast : Layout::kAsShaped;
}

}  // namespace

Tensor seeded_input(const Model& model, size_t index) {
  return seeded_tensor(model.inputs[index].example_type(), index);
}

Tensor with_channels_last(const ConstView& view) {
  return transposed(view, channels_last_order(view.type.rank()));
}

Converted converted(const ConstView& given, const ModelInput& source, const ModelInput& target) {
  const TensorInfo& input = target.model.inputs[target.index];
  const Type& wanted = input.type;
  const int rank = given.type.rank();
  const Layout from = layout_of(source, given.shape()), to = layout_of(target, given.shape());
  const bool layouts_differ = from != to && from != Layout::kAsShaped && to != Layout::kAsShaped;
  Converted result{Tensor::copy_of(given)};
  if (rank > 2 && (layouts_differ || !wanted.accepts(given.shape()))) {
    std::array orders = {channels_last_order(rank), inverse_permutation(channels_last_order(rank))};
    if (to == Layout::kChannelsFirst) std::swap(orders[0], orders[1]);
    for (const Dims& order : orders) {
      if (!result.has_moved && wanted.accepts(given.shape().picked(order))) {
        result = {transposed(given, order), true};
      }
    }
  }
  Shape shape = result.tensor.shape();
  if (!wanted.accepts(shape)) {
    require(wanted.is_static() && wanted.elements() == given.type.elements(),
            "input {} is {}, which cannot take {}", in_quotes(input.name), wanted, given.type);
    shape = wanted.shape;
    result.has_moved = true;
  }
  if (given.type.element != wanted.element) {
    result.tensor = Tensor::nearest_to(wanted.with_shape(shape), to_reals(result.tensor));
  }
  result.tensor.type = wanted.with_shape(shape);
  return result;
}

}  // namespace explain
}  // namespace twite
