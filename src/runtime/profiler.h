// Collects the time of each step over several runs.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/planner.h"

namespace twite {

class Profiler {
 public:
  explicit Profiler(int runs) : runs_(runs) {}

  // Where a stage adds the times of its steps in the current run. A loop's trips add up.
  std::span<double> seconds_for(const std::shared_ptr<const Stage>& stage);
  void finish_run() { ++run_; }

  PlanInfo medians() const;

 private:
  struct Record {
    std::shared_ptr<const Stage> stage;
    std::vector<std::vector<double>> seconds;  // By run, then step.
  };

  std::vector<Record> records_;
  size_t runs_;
  size_t run_ = 0;
};

}  // namespace twite
