#include "quantize/probe.h"

namespace twite::quant {
namespace {

Model showing(const Model& model, Values watched) {
  const Graph& graph = *model.graph;
  std::vector<Value> outputs(watched.begin(), watched.end());
  outputs.insert(outputs.end(), graph.outputs().begin() + std::ssize(model.outputs),
                 graph.outputs().end());
  Model probe{.name = model.name, .inputs = model.inputs, .initial_state = model.initial_state};
  probe.graph = extract(graph, graph.inputs(), outputs);
  for (const Value value : watched) probe.outputs.push_back({.type = value.type()});
  return probe;
}

}  // namespace

Probe::Probe(const Model& model, Values watched, const SessionOptions& running)
    : session_(showing(model, watched), running) {}

std::span<const ConstView> Probe::run(const std::vector<Tensor>& sample) {
  return session_.run(std::vector<ConstView>(sample.begin(), sample.end()));
}

}  // namespace twite::quant
