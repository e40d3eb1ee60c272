#include "formats/tflite/write/compact.h"

#include <algorithm>

#include "twite/ops/convert.h"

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

}  // namespace

Constant::Ptr compact_form(const Constant& reals) {
  const Constant::Derivation* from = reals.derivation();
  if (from == nullptr || reals.type().element != DType::kF32 || from->operands.size() != 1) {
    return nullptr;
  }
  const Constant::Ptr& operand = from->operands[0];
  const DType dtype = operand->type().dtype();
  if (from->op.as<ops::Cast>()) return dtype == DType::kF16 ? operand : nullptr;
  if (from->op.as<ops::Dequantize>()) return size_of(dtype) == 1 ? operand : nullptr;
  const Constant::Ptr stored = from->op.traits().moves_data ? compact_form(*operand) : nullptr;
  if (stored == nullptr) return nullptr;
  try {
    return Constant::derive(from->op, {stored}, from->op.infer({&stored->type(), 1}))[0];
  } catch (const Error&) {
    return nullptr;  // The move breaks up the axis that the scales run along.
  }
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
      const Constant::Ptr stored = operand.constant() ? compact_form(*operand.constant()) : nullptr;
      if (stored == nullptr) continue;
      auto origin = std::make_shared<Origin>(*node.origin());
      for (Layer& layer : origin->layers) layer.name += "/weights";
      const Graph::Scope scope(graph, std::move(origin), &node);
      const Value numbers = add_compact(subgraph, stored);
      const int version = subgraph.note(numbers).type      ? 6
                          : numbers.element().per_axis()   ? 5
                          : numbers.dtype() == DType::kF16 ? 3
                                                           : 1;
      graph.replace(operand, add_builtin(graph, {Code::DEQUANTIZE, {operand.type()}, {}, version},
                                         {numbers})[0]);
    }
  }
}

}  // namespace twite::tflite::writer
