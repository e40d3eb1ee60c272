// A static graph made ready to run: kernels configured, and a place for every tensor.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "runtime/memory.h"
#include "twite/session.h"

namespace twite {

// Immutable, so sessions on several threads can share it. Each brings its own arena.
class Plan {
 public:
  Plan(const Graph& graph, const Backends& backends, Lowering lowering);

  const PlanInfo& info() const { return info_; }

  // Runs on info().arena_bytes at `arena`, where the outputs then are. Each step's time is added
  // to its entry of `seconds`, unless that is empty.
  void run(Inputs inputs, std::byte* arena, ThreadPool& pool, std::span<double> seconds,
           std::vector<ConstView>& outputs) const;

 private:
  struct Call : Operands {
    std::function<void(const KernelArgs&)> run;
  };

  struct Output {
    Type type;
    size_t offset;
  };

  void add_call(Call call, StepInfo info);

  std::vector<Call> calls_;
  std::vector<Output> outputs_;
  std::vector<WeightCache::Data> constants_;
  int64_t max_operands_ = 0;
  PlanInfo info_;
};

}  // namespace twite
