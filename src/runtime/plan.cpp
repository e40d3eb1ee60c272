#include "runtime/plan.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <optional>
#include <utility>

#include "backends/opencl/queue.h"
#include "base/budget.h"
#include "base/small_scratch.h"
#include "runtime/transfers.h"

namespace twite {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

StepInfo describe(const AssignedStep& step, const Placement& placement) {
  StepInfo info{.backend = std::string(step.backend),
                .kernel = step.kernel,
                .output = step.outputs.at(0).type()};
  if (step.nodes.empty()) info.operators = step.kernel;
  for (const Node* node : step.nodes) {
    const auto reason = placement.reasons.find(node);
    if (info.reason.empty() && reason != placement.reasons.end()) info.reason = reason->second;
    for (const Value operand : node->operands()) {
      const bool internal =
          std::count(step.nodes.begin(), step.nodes.end(), operand.producer()) > 0;
      if (!internal) info.bytes += static_cast<int64_t>(operand.type().bytes());
    }
    if (const int64_t count = multiply_adds(*node)) {
      info.multiply_adds += count;
      info.factors = node->operand(0).dtype();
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

// Steps are configured with tables as large as their results, so a plan that the budget cannot hold
// must be refused before that.
void require_room_for_results(const Graph& graph, const Placement& placement) {
  for (const Node& node : graph.nodes()) {
    if (placement.on_device.contains(&node) || node.result().constant()) continue;
    try {
      for (const Value result : node.results()) const Charge room(result.type().bytes());
    } catch (const Error&) {
      rethrow_within(to_string(node));
    }
  }
}

}  // namespace

Plan::Plan(const Graph& graph, const Backends& backends, const Placement& placement,
           WeightCache& weights, int threads, Boundary boundary) {
  require_room_for_results(graph, placement);
  Lowering lowering = placement.lowering(graph, weights, threads);
  std::vector<AssignedStep> steps = partition(graph, backends, placement, lowering);
  MemoryLayout device;
  if (!placement.on_device.empty()) {
    if (boundary.side == Side::kHost) steps = with_transfers(graph, std::move(steps));
    device = lay_out_memory(graph, steps, Side::kDevice, boundary);
  }
  MemoryLayout layout = lay_out_memory(graph, steps, Side::kHost, boundary);
  info_.arena_bytes = layout.arena.bytes;
  info_.peak_live_bytes = layout.arena.peak_live_bytes;
  info_.device_arena_bytes = device.arena.bytes;
  for (const Constant* constant : layout.constants) {
    constants_.push_back(lowering.weights.get(*constant));
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    AssignedStep& step = steps[i];
    const auto on = [&](Side side) -> std::optional<Operands>& {
      return (side == Side::kHost ? layout : device).steps[i];
    };
    if (!on(step.reads)) continue;
    add_call({{on(step.reads)->inputs, on(step.writes)->outputs, on(step.reads)->scratch},
              std::move(step.run),
              std::move(step.enqueue),
              step.reads,
              step.writes,
              step.outputs[0].type().bytes()},
             describe(step, placement));
    for (const Node* node : step.nodes) calls_.back().computed.push_back(node->result().id());
    for (const Value result : step.outputs) {
      calls_.back().results.emplace_back(result.id(), result.type().bytes());
    }
  }
  const auto is_inner = [](const Call& call) { return call.reads == call.writes; };
  first_inner_ = std::find_if(calls_.begin(), calls_.end(), is_inner) - calls_.begin();
  last_inner_ = calls_.rend() - std::find_if(calls_.rbegin(), calls_.rend(), is_inner) - 1;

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

class Plan::Run {
 public:
  Run(const Plan& plan, std::span<const DeviceAddress> callers, const Workspace& workspace)
      : plan_(plan),
        callers_(callers),
        workspace_(workspace),
        sources_(plan.max_operands_),
        targets_(plan.max_operands_),
        addresses_(2 * plan.max_operands_) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  // After an error, the device may still be reading the caller's memory.
  ~Run() {
    if (is_pending_) workspace_.queue->abandon();
  }

  void wait() {
    if (is_pending_) workspace_.queue->wait();
    is_pending_ = false;
  }

  void leave_running() { is_pending_ = false; }

  void start(const Call& call, const StepInfo& info) {
    const bool on_host = call.reads == Side::kHost && call.writes == Side::kHost;
    if (on_host) wait();
    try {
      on_host ? compute(call) : enqueue(call);
    } catch (const Error&) {
      rethrow_within(info.layers.empty() ? info.operators : to_string(info.layers.front()));
    }
  }

  double time(const Call& call, const StepInfo& info) {
    if (!call.run) return workspace_.queue->time([&] { start(call, info); });
    wait();
    const Clock::time_point begin = Clock::now();
    start(call, info);
    return seconds_since(begin);
  }

  void show(const Call& call, size_t result,
            const std::function<void(std::span<std::byte>)>& visit) {
    const Location& place = call.outputs[result];
    const size_t bytes = call.results[result].second;
    wait();
    if (bytes == 0) return;
    if (call.writes == Side::kHost) return visit({static_cast<std::byte*>(on_host(place)), bytes});
    const Tensor copy({DType::kU8, {static_cast<int64_t>(bytes)}});
    workspace_.queue->read(copy.data, on_device(place), bytes);
    workspace_.queue->wait();
    visit(copy.bytes());
    workspace_.queue->write(on_device(place), copy.data, bytes);
    workspace_.queue->wait();
  }

 private:
  // Only what the layout lets a step write is written through it.
  void* on_host(const Location& location) const {
    if (location.kind == Location::Kind::kArena) return workspace_.arena + location.offset;
    const void* start = location.kind == Location::Kind::kCaller
                            ? callers_[location.index].buffer
                            : plan_.constants_[location.index].get();
    return static_cast<std::byte*>(const_cast<void*>(start)) + location.offset;
  }

  DeviceAddress on_device(const Location& location) const {
    const DeviceAddress& start = location.kind == Location::Kind::kArena ? workspace_.device_arena
                                                                         : callers_[location.index];
    return {start.buffer, start.offset + location.offset};
  }

  void compute(const Call& call) {
    for (size_t i = 0; i < call.inputs.size(); ++i) sources_[i] = on_host(call.inputs[i]);
    for (size_t i = 0; i < call.outputs.size(); ++i) targets_[i] = on_host(call.outputs[i]);
    call.run({sources_.data(), targets_.data(), workspace_.arena + call.scratch.offset,
              workspace_.pool});
  }

  void enqueue(const Call& call) {
    opencl::Queue& queue = *workspace_.queue;
    is_pending_ = true;
    if (call.reads == Side::kHost) {
      queue.write(on_device(call.outputs[0]), on_host(call.inputs[0]), call.transferred_bytes);
    } else if (call.writes == Side::kHost) {
      queue.read(on_host(call.outputs[0]), on_device(call.inputs[0]), call.transferred_bytes);
    } else {
      const auto resolve = [&](const Location& location) { return on_device(location); };
      DeviceAddress* const inputs = addresses_.data();
      DeviceAddress* const outputs =
          std::transform(call.inputs.begin(), call.inputs.end(), inputs, resolve);
      std::transform(call.outputs.begin(), call.outputs.end(), outputs, resolve);
      call.enqueue({inputs, outputs, on_device(call.scratch), queue});
    }
  }

  const Plan& plan_;
  std::span<const DeviceAddress> callers_;
  const Workspace& workspace_;
  SmallScratch<const void*> sources_;
  SmallScratch<void*> targets_;
  SmallScratch<DeviceAddress> addresses_;
  bool is_pending_ = false;
};

void Plan::run(Inputs inputs, const Workspace& workspace, const RunControl& control,
               std::vector<ConstView>& outputs) const {
  const SmallScratch<DeviceAddress> callers(std::ssize(inputs));
  for (size_t i = 0; i < inputs.size(); ++i) callers[i] = {const_cast<void*>(inputs[i].data)};
  Run run(*this, callers, workspace);
  Clock::time_point begin;
  control.throw_if_cancelled();  // A loop's body may have no steps.
  for (size_t index = 0; index < calls_.size(); ++index) {
    control.throw_if_cancelled();
    if (control.on_device != nullptr && index == first_inner_) {
      run.wait();
      begin = Clock::now();
    }
    if (control.steps.empty()) {
      run.start(calls_[index], info_.steps[index]);
    } else {
      control.steps[index] += run.time(calls_[index], info_.steps[index]);
    }
    if (control.on_device != nullptr && index == last_inner_) {
      run.wait();
      *control.on_device += seconds_since(begin);
    }
  }
  run.wait();
  find_outputs(workspace, outputs);
}

void Plan::run_stepwise(Inputs inputs, const Workspace& workspace, const Visitor& visit,
                        std::vector<ConstView>& outputs) const {
  std::vector<DeviceAddress> callers;
  for (const ConstView& input : inputs) callers.push_back({const_cast<void*>(input.data)});
  Run run(*this, callers, workspace);
  for (size_t index = 0; index < calls_.size(); ++index) {
    const Call& call = calls_[index];
    run.start(call, info_.steps[index]);
    for (size_t i = 0; i < call.results.size(); ++i) {
      run.show(call, i, [&](auto result) { visit(index, call.results[i].first, result); });
    }
  }
  run.wait();
  find_outputs(workspace, outputs);
}

void Plan::find_outputs(const Workspace& workspace, std::vector<ConstView>& outputs) const {
  outputs.clear();
  for (const Output& output : outputs_)
    outputs.push_back({output.type, workspace.arena + output.offset});
}

void Plan::start(std::span<const DeviceAddress> operands, const Workspace& workspace) const {
  Run run(*this, operands, workspace);
  for (size_t index = 0; index < calls_.size(); ++index)
    run.start(calls_[index], info_.steps[index]);
  run.leave_running();
}

}  // namespace twite
