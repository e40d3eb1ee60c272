#include "runtime/plan.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <utility>

#include "base/scratch.h"

namespace twite {
namespace {

StepInfo describe(const AssignedStep& step) {
  StepInfo info{.backend = std::string(step.backend),
                .kernel = step.kernel,
                .output = step.outputs.at(0).type()};
  for (const Node* node : step.nodes) {
    std::vector<Type> types;
    for (const Value operand : node->operands()) {
      types.push_back(operand.type());
      const bool internal =
          std::count(step.nodes.begin(), step.nodes.end(), operand.producer()) > 0;
      if (!internal) info.bytes += static_cast<int64_t>(operand.type().bytes());
    }
    if (const int64_t count = node->op().multiply_adds(types, node->result().type())) {
      info.multiply_adds += count;
      info.factors = types.front().dtype();
    }
    info.operators += formatted("{}{}", info.operators.empty() ? "" : "+", node->op().name());
    for (const Layer& layer : node->origin()->layers) {
      if (std::count(info.layers.begin(), info.layers.end(), layer) == 0) {
        info.layers.push_back(layer);
      }
    }
  }
  for (const Value output : step.outputs) info.bytes += static_cast<int64_t>(output.type().bytes());
  return info;
}

}  // namespace

Plan::Plan(const Graph& graph, const Backends& backends, Lowering lowering) {
  std::vector<AssignedStep> steps = partition(graph, backends, lowering);
  MemoryLayout layout = lay_out_memory(graph, steps);
  info_.arena_bytes = layout.arena.bytes;
  info_.peak_live_bytes = layout.arena.peak_live_bytes;
  for (const Constant* constant : layout.constants) {
    constants_.push_back(lowering.weights.get(*constant));
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    if (std::optional<Operands>& operands = layout.steps[i]) {
      add_call({std::move(*operands), std::move(steps[i].run)}, describe(steps[i]));
    }
  }
  for (const auto& [source, target] : layout.outputs) {
    const Type& type = graph.outputs()[outputs_.size()].type();
    outputs_.push_back({type, target.offset});
    if (source.kind == Location::Kind::kArena) continue;
    const auto copy = [bytes = type.bytes()](const KernelArgs& args) {
      if (bytes > 0) std::memcpy(args.outputs[0], args.inputs[0], bytes);
    };
    add_call({{{source}, {target}}, copy},
             {{}, "copy", "runtime", "copy", type, 0, static_cast<int64_t>(2 * type.bytes())});
  }
}

void Plan::add_call(Call call, StepInfo info) {
  max_operands_ =
      std::max<int64_t>({max_operands_, std::ssize(call.inputs), std::ssize(call.outputs)});
  calls_.push_back(std::move(call));
  info_.steps.push_back(std::move(info));
}

void Plan::run(Inputs inputs, std::byte* arena, ThreadPool& pool, std::span<double> seconds,
               std::vector<ConstView>& outputs) const {
  using Clock = std::chrono::steady_clock;
  const Scratch<const void*> sources(max_operands_);
  const Scratch<void*> targets(max_operands_);
  const auto address = [&](const Location& location) -> const void* {
    if (location.kind == Location::Kind::kArena) return arena + location.offset;
    const void* start = location.kind == Location::Kind::kInput ? inputs[location.index].data
                                                                : constants_[location.index].get();
    return static_cast<const std::byte*>(start) + location.offset;
  };

  Clock::time_point start = seconds.empty() ? Clock::time_point() : Clock::now();
  for (size_t index = 0; index < calls_.size(); ++index) {
    const Call& call = calls_[index];
    std::transform(call.inputs.begin(), call.inputs.end(), sources.begin(), address);
    for (size_t i = 0; i < call.outputs.size(); ++i) targets[i] = arena + call.outputs[i].offset;
    try {
      call.run({sources.data(), targets.data(), arena + call.scratch.offset, pool});
    } catch (const Error&) {
      const StepInfo& step = info_.steps[index];
      rethrow_within(step.layers.empty() ? step.operators : to_string(step.layers.front()));
    }
    if (seconds.empty()) continue;
    const Clock::time_point end = Clock::now();
    seconds[index] += std::chrono::duration<double>(end - std::exchange(start, end)).count();
  }

  outputs.clear();
  for (const Output& output : outputs_) outputs.push_back({output.type, arena + output.offset});
}

}  // namespace twite
