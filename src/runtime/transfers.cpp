#include "runtime/transfers.h"

#include <algorithm>
#include <utility>

namespace twite {
namespace {

using Turns = std::vector<std::vector<AssignedStep*>>;

// Each step takes the earliest turn of its side in which its inputs exist. Turn 0 is the host's,
// and if the device is to start, the host passes.
Turns take_turns(const Graph& graph, std::vector<AssignedStep>& steps, Side first) {
  Turns turns;
  std::vector<size_t> made_in(graph.num_values());
  for (AssignedStep& step : steps) {
    size_t turn = first == Side::kDevice ? 1 : 0;
    for (const Value input : step.inputs) turn = std::max(turn, made_in[root_of(input).id()]);
    if ((turn % 2 == 1) != (step.reads == Side::kDevice)) ++turn;
    for (const Value output : step.outputs) made_in[output.id()] = turn;
    turns.resize(std::max(turns.size(), turn + 1));
    turns[turn].push_back(&step);
  }
  std::erase(turns, Turns::value_type());
  return turns;
}

}  // namespace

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
  const auto fetch_inputs = [&](const AssignedStep& step) {
    for (const Value input : step.inputs) fetch(input, step.reads);
  };

  const Turns host_first = take_turns(graph, steps, Side::kHost);
  const Turns device_first = take_turns(graph, steps, Side::kDevice);
  for (const AssignedStep& step : steps) fetch_inputs(step);  // So far, only the inputs exist.
  for (const auto& turn : device_first.size() < host_first.size() ? device_first : host_first) {
    for (const AssignedStep* step : turn) fetch_inputs(*step);  // Together, for a single wait.
    for (AssignedStep* step : turn) {
      for (const Value output : step->outputs) only_on[output.id()] = step->writes;
      result.push_back(std::move(*step));
    }
  }
  for (const Value output : graph.outputs()) fetch(output, Side::kHost);
  return result;
}

}  // namespace twite
