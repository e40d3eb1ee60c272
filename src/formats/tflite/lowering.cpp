#include "formats/tflite/lowering.h"

#include <array>

#include "formats/tflite/builders.h"
#include "formats/tflite/circle.h"

namespace twite::tflite {
namespace {

auto families() {
  return std::array{circle::family(), detection_family(), elementwise_family(), indexing_family(),
                    layer_family(),   mediapipe_family(), movement_family(),    recurrent_family(),
                    scatter_family(), search_family(),    slice_family(),       stablehlo_family()};
}

}  // namespace

Value relabel(Value x, const Element& element) {
  require(x.dtype() == element.dtype(), "the file declares {} where there is {}", element.dtype(),
          x.dtype());
  return bitcast(x, element);
}

Value parameter(Value x, Value stored) {
  if (!stored || !is_float(x.dtype())) return stored;
  if (stored.dtype() == DType::kU8 && !stored.element().per_axis()) {
    // The first converters wrote symmetric int8 weights under this type.
    stored = bitcast(stored, {DType::kI8, stored.element().scale(), 0});
  }
  return convert(stored, x.element());
}

std::optional<Element> Operation::requantized(size_t index) const {
  const Element& input = (*this)[index].element();
  if (!input.is_quantized()) return std::nullopt;
  if (!output().is_quantized())
    unsupported("a result of {} from {} is not supported", output(), input);
  return output();
}

Value Operation::as_output(size_t index) const {
  const Value x = (*this)[index];
  const bool rescales = x.element().is_quantized() && output().is_quantized();
  return rescales ? quantize(x, output()) : relabel(x, output());
}

Value Operation::with_magnitudes(size_t index) const {
  const Value x = (*this)[index];
  const bool has_no_scale = is_integer(x.dtype()) && !x.element().is_quantized();
  return has_no_scale && requantized() ? bitcast(x, {x.dtype(), 0.0F, 0}) : x;
}

Value Operation::in_float(const std::function<Value(Values)>& build) const {
  return requantized() ? through_float(operands, output(), build) : build(operands);
}

const void* empty_table() {
  // A list of no fields, then a table that points back at it.
  alignas(4) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return kBytes + 4;
}

Clamp Operation::clamp_of(schema::ActivationFunctionType activation) {
  using enum schema::ActivationFunctionType;
  switch (activation) {
    case NONE:
      return {};
    case RELU:
      return Clamp::relu();
    case RELU6:
      return Clamp::relu6();
    case RELU_N1_TO_1:
      return {-1, 1};
    default:
      unsupported("fused activation {} {}; supported are RELU, RELU6, RELU_N1_TO_1 and float TANH",
                  static_cast<int>(activation),
                  in_quotes(EnumNameActivationFunctionType(activation)));
  }
}

const Lowering* Lowering::find(Code code, std::string_view custom_name) {
  for (Family family : families()) {
    for (const Lowering& lowering : family) {
      if (lowering.code_ != code) continue;
      if (code != Code::CUSTOM || lowering.custom_name_ == custom_name) return &lowering;
    }
  }
  return nullptr;
}

std::vector<std::string> Lowering::custom_names() {
  std::vector<std::string> names;
  for (Family family : families()) {
    for (const Lowering& lowering : family) {
      if (lowering.code_ == Code::CUSTOM) names.emplace_back(lowering.custom_name_);
    }
  }
  return names;
}

std::vector<Value> Lowering::operator()(const Operation& op) const {
  require(!op.results.empty(), "the operator has no outputs");
  std::vector<Value> results = one_ ? std::vector{one_(op)} : many_(op);
  require(results.size() == op.results.size(), "the operator gives {} outputs, but lists {}",
          results.size(), op.results.size());
  if (op.ends_in_tanh) results[0] = tanh(results[0]);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = once_sized({results[i]}, [element = op.results[i].element](Values in) {
      return relabel(in[0], element);
    });
  }
  return results;
}

}  // namespace twite::tflite
