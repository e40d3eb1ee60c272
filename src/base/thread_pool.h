// Fork-join parallelism for steps that last microseconds.
#pragma once

#include <cstdint>
#include <memory>

namespace twite {

// Each thread starts on its own share of the tasks, so the same rows stay on the same core from
// step to step, and then steals from the others. The caller waits only for tasks that have been
// started, never for a thread that is asleep or has no core.
class ThreadPool {
 public:
  // The caller counts as one. No more are started than there are processors to run them.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return size_; }

  // Wakes the workers ahead of their first task, if the run before this one had any for them.
  void start_run();

  // Calls body(task, thread) for each task in [0, tasks), with thread in [0, size()). The body
  // must not throw or call the pool.
  template <class Body>
  void parallel_for(int64_t tasks, const Body& body) {
    if (!workers_ || tasks <= 1) {
      for (int64_t task = 0; task < tasks; ++task) body(task, 0);
      return;
    }
    const auto call = [](const void* context, int64_t task, int thread) {
      (*static_cast<const Body*>(context))(task, thread);
    };
    dispatch(tasks, call, &body);
  }

 private:
  class Workers;
  using Function = void (*)(const void* context, int64_t task, int thread);

  void dispatch(int64_t tasks, Function function, const void* context);

  int size_;
  bool used_ = true;  // Since start_run().
  std::unique_ptr<Workers> workers_;
};

}  // namespace twite
