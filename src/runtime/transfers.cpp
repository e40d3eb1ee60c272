#include "runtime/transfers.h"

#include <utility>

namespace twite {

std::vector<AssignedStep> with_transfers(const Graph& graph, std::vector<AssignedStep> steps) {
  std::vector<AssignedStep> result;
  std::vector<std::optional<Side>> only_on(graph.num_values());  // Nothing once it is on both.
  for (const Value input : graph.inputs()) only_on[input.id()] = Side::kHost;
  const auto fetch = [&](Value value, Side to) {
    value = root_of(value);
    std::optional<Side>& from = only_on[value.id()];
    if (!from || *from == to || value.type().bytes() == 0) return;
    const Step copy{.kernel = to == Side::kDevice ? "upload" : "download",
                    .inputs = {value},
                    .outputs = {value}};
    result.push_back({copy, "runtime", false, *from, to});
    from.reset();
  };

  for (const AssignedStep& step : steps) {  // So far, only the inputs exist.
    for (const Value input : step.inputs) fetch(input, step.reads);
  }
  for (AssignedStep& step : steps) {
    for (const Value input : step.inputs) fetch(input, step.reads);
    for (const Value output : step.outputs) only_on[output.id()] = step.writes;
    result.push_back(std::move(step));
  }
  for (const Value output : graph.outputs()) fetch(output, Side::kHost);
  return result;
}

}  // namespace twite
