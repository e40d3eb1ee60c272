#include "backends/cpu/nest.h"

namespace twite::cpu {

std::vector<Loop> merged(const std::vector<Loop>& loops) {
  std::vector<Loop> result;
  for (Loop loop : loops) {
    if (loop.count == 1) continue;
    if (!result.empty()) {
      const Loop& outer = result.back();
      if (outer.to == loop.to * loop.count && outer.a == loop.a * loop.count &&
          outer.b == loop.b * loop.count) {
        loop.count *= outer.count;
        result.pop_back();
      }
    }
    result.push_back(loop);
  }
  return result;
}

Nest::Nest(std::vector<Loop> loops, int64_t work) : loops_(std::move(loops)), work_(work) {
  while (loops_.size() < 3) loops_.insert(loops_.begin(), Loop{});
}

// The outermost loop that divides fairly, or else the longest.
int Nest::split_axis(int threads) const {
  int best = 0;
  for (int axis = 1; axis < std::ssize(loops_) && loops_[best].count < 4 * threads; ++axis) {
    if (loops_[axis].count > loops_[best].count) best = axis;
  }
  return best;
}

}  // namespace twite::cpu
