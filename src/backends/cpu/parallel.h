// Shares loops among threads when they are long enough to repay the hand-off.
#pragma once

#include <algorithm>

#include "base/sizes.h"
#include "base/thread_pool.h"

namespace twite::cpu {

// Calls body(first, last, thread) on ranges that cover [0, count) and start at multiples of `unit`.
// `work` is that of the whole loop, as the number of bytes that could be copied in the same time.
template <class Body>
void parallel_ranges(ThreadPool& pool, int64_t count, int64_t unit, int64_t work,
                     const Body& body) {
  constexpr int64_t kTaskWork = 48 << 10, kTasksPerThread = 4;
  const int64_t units = ceil_div(count, unit), threads = pool.size();
  int64_t tasks = std::min({units, work / kTaskWork, threads * kTasksPerThread});
  if (tasks > threads) tasks -= tasks % threads;
  if (threads == 1 || tasks <= 1) return body(0, count, 0);
  pool.parallel_for(tasks, [&](int64_t task, int thread) {
    body(task * units / tasks * unit, std::min(count, (task + 1) * units / tasks * unit), thread);
  });
}

}  // namespace twite::cpu
