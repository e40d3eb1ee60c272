#include "formats/tflite/write/compact.h"

#include <algorithm>

#include "formats/compact.h"
#include "formats/tflite/write/form.h"

namespace twite::tflite::writer {
namespace {

bool fits_four_bits(const Constant& stored) {
  const Element& element = stored.type().element;
  if (element.dtype() != DType::kI8 || !element.is_quantized()) return false;
  const auto fits = [](int32_t number) { return number >= -8 && number <= 7; };
  const std::vector<int32_t>& zero_points = element.quantization()->zero_points;
  const Tensor data = stored.load();
  const std::span<int8_t> numbers = data.as<int8_t>();
  return std::all_of(zero_points.begin(), zero_points.end(), fits) &&
         std::all_of(numbers.begin(), numbers.end(), fits);
}

Value dequantized(Subgraph& subgraph, const Constant::Ptr& stored) {
  const Value numbers = add_compact(subgraph, stored);
  const int version = subgraph.note(numbers).type      ? 6
                      : numbers.element().per_axis()   ? 5
                      : numbers.dtype() == DType::kF16 ? 3
                                                       : 1;
  const Builtin op{Code::DEQUANTIZE, {numbers.type().with_element(DType::kF32)}, {}, version};
  return add_builtin(subgraph.graph(), op, {numbers})[0];
}

// onert would dequantize every channel by the first one's scale, with no error.
Value rescaled(Subgraph& subgraph, const Constant::Ptr& stored) {
  const Element& element = stored->type().element;
  const Quantization& q = *element.quantization();
  const Type plain = stored->type().with_element({element.dtype(), 1, 0});
  Value x = dequantized(subgraph,
                        Constant::derive(ops::Bitcast{plain.element}, {stored}, {&plain, 1})[0]);
  if (q.zero_points != std::vector<int32_t>(q.scales.size())) {
    x = builtin(Code::SUB, {x, along_axis(x, element, q.zero_points)}, x.type(),
                options(schema::CreateSubOptions, Activation::NONE, false));
  }
  return builtin(Code::MUL, {x, along_axis(x, element, q.scales)}, x.type(),
                 options(schema::CreateMulOptions, Activation::NONE));
}

}  // namespace

Constant::Ptr storable_form(Value reals) {
  const Constant::Ptr stored = reals.constant() ? compact_form(*reals.constant()) : nullptr;
  const DType dtype = stored ? stored->type().dtype() : DType::kF32;
  return dtype == DType::kF16 || size_of(dtype) == 1 ? stored : nullptr;
}

Value add_compact(Subgraph& subgraph, const Constant::Ptr& stored) {
  const Value value = subgraph.graph().add_constant(stored);
  if (fits_four_bits(*stored)) subgraph.note(value).type = schema::TensorType::INT4;
  return value;
}

void keep_constants_compact(Subgraph& subgraph) {
  Graph& graph = subgraph.graph();
  for (Node& node : graph.nodes()) {
    if (!node.as<Builtin>()) continue;
    for (const Value operand : node.operands()) {
      const Constant::Ptr stored = storable_form(operand);
      if (stored == nullptr) continue;
      auto origin = std::make_shared<Origin>(*node.origin());
      for (Layer& layer : origin->layers) layer.name += "/weights";
      const Graph::Scope scope(graph, std::move(origin), &node);
      const bool is_rescaled = subgraph.program().is_circle() && stored->type().element.per_axis();
      graph.replace(operand, (is_rescaled ? rescaled : dequantized)(subgraph, stored));
    }
  }
}

}  // namespace twite::tflite::writer
