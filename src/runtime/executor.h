// Runs one graph, stage by stage, in memory of its own.
#pragma once

#include <array>
#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "runtime/planner.h"
#include "runtime/processors.h"
#include "runtime/profiler.h"

namespace twite {

// What the executors of one session share.
struct ExecutionContext {
  explicit ExecutionContext(std::shared_ptr<Planner> shared)
      : planner(std::move(shared)), processors(planner->threads(), planner->device()) {}

  std::shared_ptr<Planner> planner;
  Processors processors;
  std::atomic<bool> cancelled = false;
  int64_t trips = 0;  // Of all this run's loops together.
  Profiler* profiler = nullptr;
  double* seconds_on_device = nullptr;
};

class Executor {
 public:
  explicit Executor(ExecutionContext& context) : context_(context) {}

  // The results last until the next run, and may be its inputs.
  std::span<const ConstView> run(const Graph& graph, Inputs inputs);

 private:
  // The stage that the last run used at some depth, and executors for its subgraphs. A run like
  // the last one thus needs neither the planner's lock nor new memory.
  class Visit final : public GraphRunner {
   public:
    explicit Visit(ExecutionContext& context) : context_(context) {}

    const std::shared_ptr<const Stage>& stage_for(const StageRequest& request);
    std::span<const ConstView> run(const Graph& graph, Inputs inputs) override;

   private:
    ExecutionContext& context_;
    Digest key_;
    std::shared_ptr<const Stage> stage_;
    std::unordered_map<Digest, std::unique_ptr<Executor>, Digest::Hash> children_;
  };

  void take_inputs(Inputs inputs);
  void continue_with(const Continuation& rest, GraphRunner& runner);

  ExecutionContext& context_;
  std::deque<Visit> trail_;
  std::array<Buffer, 2> arenas_;  // Stages take turns, each reading the outputs of the last.
  std::vector<Buffer> rescued_;   // Inputs that lay in the first arena.
  std::vector<ConstView> inputs_;
  std::vector<ConstView> outputs_;
  std::vector<Tensor> dynamic_results_;
};

}  // namespace twite
