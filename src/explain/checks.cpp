#include "explain/checks.h"

#include <algorithm>
#include <unordered_set>

namespace twite::explain {

double Checks::pass_tolerance(const Graph& graph) const {
  return options.tolerance.value_or(usual_tolerance(narrowest_float(graph)));
}

double Checks::step_tolerance(const Graph& graph) const {
  const double of_factors = usual_tolerance(planner.backends().float_factors);
  return options.tolerance.value_or(std::max(pass_tolerance(graph), of_factors));
}

Difference Checks::measure(const ConstView& got, const ConstView& want, const Tolerance& tolerance,
                           double& largest) {
  const Difference result = difference(got, want, tolerance);
  has_drifted |= result.error > 0;
  has_moved_integers |= result.error > 0 && result.is_integer;
  if (!result.is_integer) largest = std::max(largest, result.error);
  return result;
}

Boundaries boundaries_of(std::span<const Node* const> nodes) {
  const std::unordered_set<const Node*> inside(nodes.begin(), nodes.end());
  std::unordered_set<int> read;
  Boundaries result;
  for (const Node* node : nodes) {
    for (const Value operand : node->operands()) {
      // A step does not list the reshapes between its nodes.
      const bool is_inner =
          inside.contains(operand.producer()) || inside.contains(root_of(operand).producer());
      if (is_inner) read.insert(root_of(operand).id());
      if (!is_inner && !operand.constant() && read.insert(operand.id()).second) {
        result.inputs.push_back(operand);
      }
    }
  }
  for (const Node* node : nodes) {
    for (const Value value : node->results()) {
      const auto leaves = [&](const Use& use) {
        return !inside.contains(use.user) &&
               (use.user == nullptr || !is_alias(*use.user) || !read.contains(value.id()));
      };
      if (!value.constant() && std::any_of(value.uses().begin(), value.uses().end(), leaves)) {
        result.outputs.push_back(value);
      }
    }
  }
  return result;
}

void cut_out(Departure& departure, std::span<const Node* const> nodes, Trace& trace) {
  const auto [inputs, outputs] = boundaries_of(nodes);
  departure.model = Model::of(extract(nodes.front()->result().graph(), inputs, outputs));
  departure.inputs = trace.tensors(inputs);
  departure.outputs = trace.tensors(outputs);
}

std::vector<ConstView> views_of(std::span<const Tensor> tensors) {
  return {tensors.begin(), tensors.end()};
}

}  // namespace twite::explain
