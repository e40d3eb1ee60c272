// Turns graphs into plans, and remembers the recent ones.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>

#include "backends/opencl/context.h"
#include "base/budget.h"
#include "base/cpu.h"
#include "base/store.h"
#include "runtime/plan.h"
#include "runtime/race.h"
#include "twite/passes.h"
#include "twite/session.h"

namespace twite {

struct Stage {
  Plan plan;
  Continuation rest;
};

// A plan beside the graph that it was made from.
struct PlannedStage : PlacedStage {
  Plan plan;
};

// What a stage is planned from. Only the inputs in `needed` have to point at data.
struct StageRequest {
  const Graph& graph;
  Inputs inputs;
  std::span<const size_t> needed;
  Digest key = digest();  // Within this process.

  Digest digest() const;                        // Allocates nothing.
  std::vector<Constant::Ptr> contents() const;  // By input; null for those that are not needed.
};

// Shared by a session and its clones, from any thread.
class Planner {
 public:
  Planner(const Model& model, const SessionOptions& options);

  int threads() const { return threads_; }
  const Backends& backends() const { return backends_; }
  const std::shared_ptr<opencl::Context>& device() const { return device_; }  // May be null.
  const std::shared_ptr<Budget>& budget() const { return budget_; }
  CacheInfo cache_info();
  std::shared_ptr<const Stage> stage(const StageRequest& request);

  // Plans afresh, and remembers nothing. Only for a planner that no other thread uses.
  PlannedStage plan(const StageRequest& request);

 private:
  struct Entry {
    Digest key;
    std::shared_ptr<const Stage> stage;
    size_t bytes;  // An estimate of what only this entry keeps alive.
  };

  PlacedStage prepare_for(BackendKind backend, const StageRequest& request,
                          std::span<const Constant::Ptr> contents);
  Entry make_entry(const StageRequest& request);
  void evict();

  std::shared_ptr<Budget> budget_;
  int threads_;
  OptimizeOptions optimize_;
  std::vector<Pin> pins_;
  bool strict_;
  std::shared_ptr<opencl::Context> device_;
  BackendKind backend_;  // It is "auto" only if there is a choice to make.
  std::mutex mutex_;
  std::unique_ptr<Store> store_;  // Null without a cache folder.
  WeightCache weights_;
  Backends backends_;
  Race race_;
  std::list<Entry> entries_;  // The most recently used first.
};

}  // namespace twite
