#include "base/thread_pool.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "base/cores.h"

namespace twite {
namespace {

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 7}) {
    ThreadPool pool(threads);
    for (int round = 0; round < 500; ++round) {
      // Some rounds find the workers asleep.
      if (round % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      if (round % 3 == 0) pool.start_run();
      const int tasks = round % 23;
      std::vector<int> runs(tasks);
      std::vector<int> by_thread(threads);
      pool.parallel_for(tasks, [&](int64_t task, int thread) {
        ++runs[task];
        ++by_thread.at(thread);
      });
      ASSERT_EQ(runs, std::vector<int>(tasks, 1));
    }
  }
}

TEST(ThreadPool, WakesSleepingWorkers) {
  if (allowed_processors().size() < 2) GTEST_SKIP() << "there is only one processor";
  ThreadPool pool(2);
  for (int round = 0; round < 40; ++round) {
    // Finds the worker spinning, dozing off, or asleep.
    std::this_thread::sleep_for(std::chrono::microseconds(20 * round));
    if (round % 2 == 0) pool.start_run();
    std::atomic<int> arrived = 0;
    pool.parallel_for(2, [&](int64_t /*task*/, int /*thread*/) {
      ++arrived;
      while (arrived < 2) std::this_thread::yield();  // Ends only if both tasks run at once.
    });
    EXPECT_EQ(arrived, 2);
  }
}

TEST(ThreadPool, OthersFinishTheShareOfAThreadThatIsStuck) {
  if (allowed_processors().size() < 2) GTEST_SKIP() << "there is only one processor";
  constexpr int kTasks = 16;
  ThreadPool pool(2);
  for (const int stuck : {0, 1}) {
    std::atomic<int> by_stuck = 0, by_other = 0;
    pool.parallel_for(kTasks, [&](int64_t /*task*/, int thread) {
      ++(thread == stuck ? by_stuck : by_other);
      while (thread == stuck ? by_other < kTasks - 1 : by_stuck == 0) std::this_thread::yield();
    });
    EXPECT_EQ(by_stuck, 1);
  }
}

TEST(ThreadPool, UsesNoMoreThreadsThanProcessors) {
  const auto processors = static_cast<int>(allowed_processors().size());
  ThreadPool pool(processors + 4);
  pool.parallel_for(pool.size(), [&](int64_t /*task*/, int thread) {
    EXPECT_LT(thread, processors);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  });
}

}  // namespace
}  // namespace twite
