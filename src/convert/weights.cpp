// Keeps float weights as small as their file had them.
#include <algorithm>

#include "convert/steps.h"
#include "twite/ops/conv.h"
#include "twite/ops/convert.h"
#include "twite/ops/matmul.h"

namespace twite::conversion {
namespace {

// The same numbers, derived by widening narrow ones that have already been moved. Null if they are
// not narrow, or if a move would mix the channels that have their own scales.
Constant::Ptr widened_last(const Constant::Ptr& constant) {
  const Constant::Derivation* last = constant->derivation();
  if (last == nullptr || last->operands.size() != 1) return nullptr;
  const Constant::Ptr& source = last->operands[0];
  if (last->op.as<ops::Dequantize>() ||
      (last->op.as<ops::Cast>() && source->type().dtype() == DType::kF16)) {
    return constant;
  }
  const Constant::Ptr wide = last->op.traits().moves_data ? widened_last(source) : nullptr;
  if (!wide || !wide->derivation()) return nullptr;
  try {
    Graph graph;
    const Value narrow = graph.add_constant(wide->derivation()->operands[0]);
    return emit(wide->derivation()->op, {emit(last->op, {narrow})}).constant();
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

bool has_compact_weights(const Graph& graph) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [](const Node& node) {
    return (node.as<ops::Conv>() || node.as<ops::TransposedConv>() || node.as<ops::MatMul>()) &&
           node.operand(1).constant() && widened_last(node.operand(1).constant());
  });
}

void widen_weights_last(Graph& graph) {
  for (const Node& node : graph.nodes()) {
    for (const Value& operand : node.operands()) {
      if (!operand || !operand.constant()) continue;
      const Constant::Ptr weights = widened_last(operand.constant());
      if (weights && weights != operand.constant()) {
        graph.replace(operand, graph.add_constant(weights));
      }
    }
  }
  graph.erase_unused();
}

}  // namespace twite::conversion
