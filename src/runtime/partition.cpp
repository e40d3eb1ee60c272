#include "runtime/partition.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/bands.h"

namespace twite {
namespace {

const Backend& choose_on_host(const Node& node, const Backends& backends) {
  for (const auto& backend : backends.host) {
    if (!node.is_exact() && !backend->validate(node)) return *backend;
  }
  return *backends.host.back();
}

// A step may read past a copy, to its source.
void drop_unread_copies(const Graph& graph, std::vector<AssignedStep>& steps) {
  std::vector<bool> is_read(graph.num_values());
  for (const Value output : graph.outputs()) is_read[root_of(output).id()] = true;
  for (const Step& step : steps) {
    for (const Value input : step.inputs) is_read[root_of(input).id()] = true;
  }
  std::erase_if(steps, [&](const Step& step) {
    return step.nodes.back()->op().traits().moves_data && !is_read[step.outputs[0].id()];
  });
}

std::vector<AssignedStep> configure_steps(const Graph& graph, const Backends& backends,
                                          const Placement& placement, Lowering& lowering) {
  std::vector<AssignedStep> steps;
  std::unordered_map<const Node*, AssignedStep> waiting;  // By their last nodes.
  for (const Node& node : graph.nodes()) {
    const bool on_reference = placement.on_reference.contains(&node);
    if ((lowering.taken.insert(&node).second || on_reference) && !has_nothing_to_do(node)) {
      try {
        const bool on_device = lowering.on_device.contains(&node);
        const Backend& backend = on_device      ? *backends.device
                                 : on_reference ? *backends.host.back()
                                                : choose_on_host(node, backends);
        AssignedStep step{backend.configure(node, lowering), backend.name()};
        step.is_plain_copy = node.op().traits().moves_data && step.nodes.size() == 1 &&
                             step.inputs == node.operands() &&
                             &backend != backends.host.back().get();
        step.reads = step.writes = on_device ? Side::kDevice : Side::kHost;
        lowering.taken.insert(step.nodes.begin(), step.nodes.end());
        const Node* last = step.nodes.back();
        waiting.emplace(last, std::move(step));
      } catch (const Error&) {
        rethrow_within(to_string(node));
      }
    }
    if (auto ready = waiting.extract(&node)) steps.push_back(std::move(ready.mapped()));
  }
  if (backends.device) backends.device->finish();
  return steps;
}

}  // namespace

bool is_alias(const Node& node) {
  return node.operand(0) &&
         node.op().traits().aliases(node.operand(0).dtype(), node.result().dtype());
}

bool has_nothing_to_do(const Node& node) {
  return is_alias(node) || std::all_of(node.results().begin(), node.results().end(),
                                       [](Value result) { return result.type().bytes() == 0; });
}

Value root_of(Value value) {
  while (value.producer() != nullptr && is_alias(*value.producer())) {
    value = value.producer()->operand(0);
  }
  return value;
}

std::vector<std::vector<const Node*>> ends_of_values(const Graph& graph) {
  std::vector<std::vector<const Node*>> ends(graph.num_values());
  const auto add = [&](const std::vector<Value>& values, const Node* end) {
    for (const Value value : values) {
      if (value && !value.constant()) ends[root_of(value).id()].push_back(end);
    }
  };
  add(graph.inputs(), nullptr);
  add(graph.outputs(), nullptr);
  for (const Node& node : graph.nodes()) {
    if (has_nothing_to_do(node)) continue;
    add(node.operands(), &node);
    add(node.results(), &node);
  }
  return ends;
}

int64_t multiply_adds(const Node& node) {
  std::vector<Type> types;
  for (const Value operand : node.operands()) types.push_back(operand.type());
  return node.op().multiply_adds(types, node.result().type());
}

std::vector<AssignedStep> partition(const Graph& graph, const Backends& backends,
                                    const Placement& placement, Lowering& lowering) {
  for (const auto taken = lowering.taken;;) {
    try {
      std::vector<AssignedStep> steps = configure_steps(graph, backends, placement, lowering);
      drop_unread_copies(graph, steps);
      return join_bands(std::move(steps), lowering.threads);
    } catch (const StepsOutdated&) {
      lowering.taken = taken;
    }
  }
}

}  // namespace twite
