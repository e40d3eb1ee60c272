#include "formats/call.h"

#include <algorithm>

#include "twite/ops/composite.h"
#include "twite/ops/convert.h"

namespace twite {
namespace {

Value fit(Value x, const TensorInfo& input) {
  const Type& type = input.type;
  const auto is_real = [](const Element& e) { return e.is_quantized() || is_float(e.dtype()); };
  const auto suits = [](int64_t size, int64_t wanted) {
    return wanted == kUnknownDim || size == wanted;
  };
  require((x.element() == type.element || (is_real(x.element()) && is_real(type.element))) &&
              (!type.ranked || std::equal(x.shape().begin(), x.shape().end(), type.shape.begin(),
                                          type.shape.end(), suits)),
          "input {} is {}, but is given {}", in_quotes(input.name), type, x.type());
  return convert(x, type.element);
}

}  // namespace

Op call_of(const Model& model) {
  const auto lower = [body = model.graph, inputs = model.inputs](Graph& graph, Values operands) {
    require(operands.size() == body->inputs().size(), "the model takes {} inputs, but is given {}",
            body->inputs().size(), operands.size());
    std::vector<Value> arguments(operands.begin(), operands.end());
    for (size_t i = 0; i < inputs.size(); ++i) arguments[i] = fit(arguments[i], inputs[i]);
    return graph.append(*body, arguments);
  };
  return ops::Composite{model.name, static_cast<int>(model.graph->outputs().size()), lower};
}

void merge_findings(Model& caller, const Model& callee) {
  for (const auto& [type, count] : callee.operator_counts) caller.operator_counts[type] += count;
  for (const auto& [layer, reason] : callee.blockers) {
    caller.blockers.push_back({{formatted("{}: {}", callee.name, layer.name), layer.op}, reason});
  }
}

}  // namespace twite
