// A static graph made ready to run: kernels configured, and a place for every tensor.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <vector>

#include "runtime/memory.h"
#include "twite/session.h"

namespace twite {

// The memory and the processors of one run.
struct Workspace {
  std::byte* arena;  // PlanInfo::arena_bytes of it.
  ThreadPool& pool;
  DeviceAddress device_arena;  // PlanInfo::device_arena_bytes of it.
  opencl::Queue* queue = nullptr;
};

// Where a run adds up its times, if anywhere, and what stops it.
struct RunControl {
  std::span<double> steps;
  double* on_device = nullptr;  // All but the copies of inputs and outputs.
  const std::atomic<bool>* cancelled = nullptr;

  void throw_if_cancelled() const {
    if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) [[unlikely]] {
      throw Cancelled("the run was cancelled");
    }
  }
};

// Immutable, so sessions on several threads can share it. Each brings its own workspace.
class Plan {
 public:
  Plan(const Graph& graph, const Backends& backends, const Placement& placement,
       WeightCache& weights, int threads, Boundary boundary = {});

  const PlanInfo& info() const { return info_; }

  // The nodes of a step, by the ids of their first results.
  std::span<const int> computed_by(size_t step) const { return calls_[step].computed; }

  // The outputs are then in the arena, and the queue is idle.
  void run(Inputs inputs, const Workspace& workspace, const RunControl& control,
           std::vector<ConstView>& outputs) const;

  // The same, but waits for each step, and lets `visit` read and change each of its results before
  // any other step does. Nothing else differs: not the kernels, nor where the tensors lie.
  using Visitor = std::function<void(size_t step, int value_id, std::span<std::byte> result)>;
  void run_stepwise(Inputs inputs, const Workspace& workspace, const Visitor& visit,
                    std::vector<ConstView>& outputs) const;

  // For a plan that binds its outputs, and so runs on one side. `operands` are the inputs and then
  // the outputs; on the host their buffers are pointers. It does not wait for the queue.
  void start(std::span<const DeviceAddress> operands, const Workspace& workspace) const;

 private:
  class Run;

  struct Call : Operands {
    std::function<void(const KernelArgs&)> run;
    std::function<void(const DeviceArgs&)> enqueue;
    Side reads = Side::kHost, writes = Side::kHost;
    size_t transferred_bytes = 0;
    std::vector<int> computed;
    std::vector<std::pair<int, size_t>> results;  // Their values' ids and bytes.
  };

  struct Output {
    Type type;
    size_t offset;
  };

  void add_call(Call call, StepInfo info);
  void find_outputs(const Workspace& workspace, std::vector<ConstView>& outputs) const;

  std::vector<Call> calls_;
  size_t first_inner_ = 0, last_inner_ = 0;  // Before and after these, calls only transfer.
  std::vector<Output> outputs_;
  std::vector<WeightCache::Data> constants_;
  int64_t max_operands_ = 0;
  PlanInfo info_;
};

}  // namespace twite
