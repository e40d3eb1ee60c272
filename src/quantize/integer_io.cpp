// Moves a model's first and last conversions out to its caller.
#include "quantize/rewrite.h"
#include "twite/ops/convert.h"

namespace twite::quant {
namespace {

// As its first integer reader takes it.
Element stored_element(Value input) {
  for (const Use& use : input.uses()) {
    if (use.user && use.user->as<ops::Quantize>()) return use.user->result().element();
  }
  return input.element();
}

void declare(TensorInfo& info, Value x, std::string_view what, std::vector<std::string>& notes) {
  if (const Element& element = x.element(); element.is_quantized()) {
    info.type.element = element;
    notes.push_back(formatted("{} {} is {}, with scale {} and zero point {}", what,
                              in_quotes(info.name), x.dtype(), element.scale(),
                              element.zero_point()));
  }
  if (is_float(x.dtype())) {
    notes.push_back(
        formatted("{} {} stays float, like the layer beside it", what, in_quotes(info.name)));
  }
}

}  // namespace

Model with_integer_io(const Model& quantized, std::vector<std::string>& notes) {
  Model model = quantized;
  model.tensors.clear();
  model.graph = std::make_shared<Graph>();
  Graph& graph = *model.graph;

  std::vector<Value> reals;
  for (const Value x : quantized.graph->inputs()) {
    const bool is_state = reals.size() >= model.inputs.size();
    const Value input =
        graph.add_input(is_state ? x.type() : x.type().with_element(stored_element(x)));
    if (!is_state) declare(model.inputs[reals.size()], input, "input", notes);
    reals.push_back(convert(input, x.element()));
  }
  std::vector<Value> outputs = graph.append(*quantized.graph, reals);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Node* last = outputs[i].producer();
    if (i < model.outputs.size()) {
      if (last && last->as<ops::Dequantize>()) outputs[i] = last->operand(0);
      declare(model.outputs[i], outputs[i], "output", notes);
    }
    graph.add_output(outputs[i]);
  }

  for (size_t i = 0; i < reals.size(); ++i) {
    const std::vector<Use> uses = reals[i].uses();  // A copy, since replacing changes them.
    for (const Use& use : uses) {
      if (!use.user || !use.user->as<ops::Quantize>()) continue;
      const Graph::Scope scope(graph, *use.user);
      graph.replace(use.user->result(), quantize(graph.inputs()[i], use.user->result().element()));
    }
  }
  graph.erase_unused();
  return model;
}

}  // namespace twite::quant
