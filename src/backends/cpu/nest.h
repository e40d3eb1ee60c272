// Loops of any depth over strided operands, run as boxes of three.
#pragma once

#include <vector>

#include "backends/cpu/kernels/box.h"
#include "backends/cpu/parallel.h"

namespace twite::cpu {

// Drops loops of one pass and joins neighbours that walk memory as one. The outermost comes first.
std::vector<Loop> merged(const std::vector<Loop>& loops);

inline Box advanced(Box box, const Loop& loop, int64_t steps) {
  box.to += steps * loop.to;
  box.a += steps * loop.a;
  box.b += steps * loop.b;
  return box;
}

class Nest {
 public:
  // `work` is as parallel_ranges counts it.
  Nest(std::vector<Loop> loops, int64_t work);

  // Calls kernel(box) on boxes that cover the loops, from the origins in `start`.
  template <class Kernel>
  void run(ThreadPool& pool, const Box& start, const Kernel& kernel) const {
    const int split = split_axis(pool.size());
    const int64_t count = loops_[split].count;
    parallel_ranges(pool, count, count >= 1024 ? 64 : 1, work_,
                    [&](int64_t first, int64_t last, int /*thread*/) {
                      walk(0, split, last - first, advanced(start, loops_[split], first), kernel);
                    });
  }

 private:
  int split_axis(int threads) const;

  template <class Kernel>
  void walk(int axis, int split, int64_t split_count, Box box, const Kernel& kernel) const {
    const auto loop = [&](int index) {
      Loop result = loops_[index];
      if (index == split) result.count = split_count;
      return result;
    };
    if (axis + 3 == std::ssize(loops_)) {
      return kernel(Box{box.to, box.a, box.b, loop(axis), loop(axis + 1), loop(axis + 2)});
    }
    for (int64_t i = 0; i < loop(axis).count; ++i) {
      walk(axis + 1, split, split_count, advanced(box, loops_[axis], i), kernel);
    }
  }

  std::vector<Loop> loops_;  // At least three.
  int64_t work_;
};

}  // namespace twite::cpu
