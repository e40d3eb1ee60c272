#include "runtime/profiler.h"

#include <algorithm>

namespace twite {

std::span<double> Profiler::seconds_for(const std::shared_ptr<const Stage>& stage) {
  auto record = std::find_if(records_.begin(), records_.end(),
                             [&](const Record& known) { return known.stage == stage; });
  if (record == records_.end()) {
    const std::vector<double> zeros(stage->plan.info().steps.size());
    record = records_.insert(record, {stage, std::vector(runs_, zeros)});
  }
  return record->seconds.at(run_);
}

PlanInfo Profiler::medians() const {
  PlanInfo total;
  for (const Record& record : records_) {
    const PlanInfo& info = record.stage->plan.info();
    total.arena_bytes = std::max(total.arena_bytes, info.arena_bytes);
    total.device_arena_bytes = std::max(total.device_arena_bytes, info.device_arena_bytes);
    total.peak_live_bytes = std::max(total.peak_live_bytes, info.peak_live_bytes);
    for (size_t step = 0; step < info.steps.size(); ++step) {
      std::vector<double> times;
      for (const std::vector<double>& run : record.seconds) times.push_back(run[step]);
      const auto middle = times.begin() + std::ssize(times) / 2;
      std::nth_element(times.begin(), middle, times.end());
      total.steps.emplace_back(info.steps[step]).seconds = *middle;
    }
  }
  return total;
}

}  // namespace twite
