#include "twite/samples.h"

#include <cmath>
#include <optional>

#include "twite/ops/convert.h"

namespace twite {
namespace {

// Samples of one type, end to end.
struct Stack {
  Tensor array;
  Type type;  // Of a sample, as the model takes it.
  size_t count = 0;

  Tensor at(size_t index) const {
    const Type stored{array.dtype(), type.shape};
    const ConstView part{stored, array.bytes().data() + index * stored.bytes()};
    Tensor sample = compute(ops::Cast{type.dtype()}, std::span(&part, 1))[0];
    sample.type = type;
    return sample;
  }
};

// TFLite suggests 1 for the sizes that it knows nothing of.
Shape wanted_shape(const TensorInfo& input) {
  Shape shape = input.default_shape;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (input.type.shape[axis] != kUnknownDim || shape[axis] > 1) continue;
    shape[axis] = axis == 0 && shape.size() > 1 ? 1 : kUnknownDim;
  }
  return shape;
}

// The shape of each sample, if `given` is a whole number of them.
std::optional<Shape> sample_shape(const Shape& given, const Shape& wanted) {
  const bool has_batch = wanted.size() > 1 || wanted == Shape{1};
  for (int batch_axes = 0; batch_axes <= (has_batch ? 1 : 0); ++batch_axes) {
    const Shape batch = wanted.slice(0, batch_axes);
    const int leading = given.size() - (wanted.size() - batch_axes);
    if (leading != 0 && leading != 1) continue;
    const Shape rest = given.slice(leading);
    const auto fits = [](int64_t size, int64_t own) { return own == kUnknownDim || own == size; };
    if (std::equal(rest.begin(), rest.end(), wanted.begin() + batch_axes, fits) &&
        given.slice(0, leading).product() % std::max<int64_t>(batch.product(), 1) == 0) {
      return batch.joined(rest);
    }
  }
  return std::nullopt;
}

void check_values(const Stack& stack) {
  const DType given = stack.array.dtype();
  const DType wanted = stack.type.dtype();
  // Integers for a float input tend to be pixels that nobody has normalised.
  const auto is_whole = [](DType dtype) { return is_integer(dtype) || dtype == DType::kBool; };
  require(given == wanted || (is_float(given) && is_float(wanted)) ||
              (is_whole(given) && is_whole(wanted) && !stack.type.element.is_quantized()),
          "it takes {}, not {}; scale and convert the data as you do to run the model", wanted,
          given);
  if (given == DType::kC64) return;
  const Type stored{given, stack.type.shape};
  for (size_t i = 0; i < stack.count; ++i) {
    for (const double value : to_reals({stored, &stack.array.bytes()[i * stored.bytes()]})) {
      require(!std::isnan(value), "the data has a NaN");
      require(!is_integer(wanted) || (value >= static_cast<double>(lowest(wanted)) &&
                                      value <= static_cast<double>(highest(wanted))),
              "it takes {}, which cannot hold {}", wanted, value);
    }
  }
}

Stack stack_of(const Tensor& array, const TensorInfo& input) {
  require(array.type.elements() > 0, "the array {} is empty", array.shape());
  const Shape wanted = input.type.ranked ? wanted_shape(input) : array.shape();
  const std::optional<Shape> shape = sample_shape(array.shape(), wanted);
  require(shape && shape->product() > 0,
          "the shape {} is neither one sample of {} nor a stack of them", array.shape(), wanted);
  const Element element =
      input.type.dtype() == DType::kUnknown ? array.dtype() : input.type.element;
  Stack stack{
      array, {element, *shape}, static_cast<size_t>(array.type.elements() / shape->product())};
  check_values(stack);
  return stack;
}

}  // namespace

std::vector<TensorInfo> sampled_inputs(const Model& model, const ConvertOptions& options) {
  if (options.inputs.empty() && options.outputs.empty()) {
    require_runnable(model);
    return model.inputs;
  }
  const ConvertOptions cut{
      .inputs = options.inputs, .outputs = options.outputs, .shapes = options.shapes};
  std::vector<TensorInfo> inputs = convert_model(model, cut).inputs;
  for (TensorInfo& input : inputs) {
    if (const auto own = find_tensor(model.inputs, input.name)) input = model.inputs[*own];
  }
  return inputs;
}

Samples samples_in(const std::vector<Tensor>& arrays, std::vector<TensorInfo>& inputs) {
  require(arrays.size() == inputs.size() && !inputs.empty(),
          "there are {} arrays for the model's {} inputs", arrays.size(), inputs.size());
  std::vector<Stack> stacks;
  for (size_t i = 0; i < inputs.size(); ++i) {
    try {
      stacks.push_back(stack_of(arrays[i], inputs[i]));
    } catch (const Error&) {
      rethrow_within("input " + in_quotes(inputs[i].name));
    }
    require(stacks[i].count == stacks[0].count, "input {} has {} samples, but {} has {}",
            in_quotes(inputs[0].name), stacks[0].count, in_quotes(inputs[i].name), stacks[i].count);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].type = stacks[i].type;
    inputs[i].default_shape = stacks[i].type.shape;
  }
  const size_t count = stacks[0].count;
  return {count, [stacks = std::move(stacks), count](size_t index) {
            require(index < count, "there is no sample {} among {}", index, count);
            std::vector<Tensor> sample;
            for (const Stack& stack : stacks) sample.push_back(stack.at(index));
            return sample;
          }};
}

}  // namespace twite
