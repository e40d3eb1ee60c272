#include "base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <unistd.h>

#include "base/buffer.h"
#include "base/cores.h"
#include "twite/error.h"

namespace twite {
namespace {

// Long enough to bridge the single-threaded steps of a run, and short enough that an idle session
// costs no battery.
constexpr auto kSpinTime = std::chrono::microseconds(300);
constexpr int kSpinsBetweenYields = 256;

// Spins for a few microseconds at most, then lets a thread without a core have this one.
template <class Condition>
bool spin(const Condition& done) {
  for (int i = 0; i < kSpinsBetweenYields; ++i) {
    if (done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

// A range of tasks that its owner takes from the front, and thieves from the back.
class alignas(kAlignment) Share {
 public:
  static constexpr int64_t kNone = -1;

  void assign(int64_t begin, int64_t end) {
    range_.store(static_cast<uint64_t>(end) << 32U | static_cast<uint64_t>(begin),
                 std::memory_order_release);
  }

  int64_t take(bool from_front) {
    uint64_t range = range_.load(std::memory_order_relaxed);
    while (true) {
      const auto begin = static_cast<uint32_t>(range);
      const auto end = static_cast<uint32_t>(range >> 32U);
      if (begin == end) return kNone;
      const uint64_t rest = from_front ? range + 1 : range - (uint64_t{1} << 32U);
      if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire)) {
        return from_front ? begin : end - 1;
      }
    }
  }

 private:
  std::atomic<uint64_t> range_ = 0;
};

}  // namespace

class ThreadPool::Workers {
 public:
  // The threads may run on any of `processors` or, if there are none, wherever the caller may.
  Workers(int size, const std::vector<int>& processors) : shares_(static_cast<size_t>(size)) {
    try {
      for (int thread = 1; thread < size; ++thread) {
        threads_.emplace_back([this, thread, processors] {
          if (!processors.empty()) stay_on(processors);
          serve(thread);
        });
      }
    } catch (const std::system_error& error) {
      stop();
      fail("cannot start {} threads: {}", size, error.what());
    }
  }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  // After a fork the threads are gone, and may have left the mutex locked.
  bool forked() const { return getpid() != process_; }

  void run(int64_t tasks, Function function, const void* context) {
    function_ = function;
    context_ = context;
    unfinished_.store(tasks, std::memory_order_relaxed);
    const int64_t size = std::ssize(shares_);
    for (int64_t i = 0; i < size; ++i) {
      shares_[i].assign(ceil_div(tasks * i, size), ceil_div(tasks * (i + 1), size));
    }
    announce();
    work(0);
    while (!spin([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
    }
  }

  // Waking takes tens of microseconds, and only the first call meanwhile enters the kernel.
  void announce() {
    ++epoch_;
    if (!asleep_ || !asleep_.exchange(false) || forked()) return;
    mutex_.lock();  // A worker that has missed the news is waiting by the time this is free.
    mutex_.unlock();
    wake_.notify_all();
  }

 private:
  void stop() {
    stopping_ = true;
    announce();
    for (std::thread& thread : threads_) thread.join();
  }

  // The job is read only after a task is taken, and cannot change until that task is counted. So
  // a thread that wakes late does no harm: it finds nothing, or helps with the next job.
  void work(int thread) {
    int64_t finished = 0;
    for (size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(thread + i) % shares_.size()];
      for (int64_t task = share.take(i == 0); task != Share::kNone; task = share.take(i == 0)) {
        function_(context_, task, thread);
        ++finished;
      }
    }
    if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
  }

  void wait_for_news(uint32_t seen) {
    const auto has_news = [&] { return epoch_ != seen; };
    const auto bedtime = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < bedtime) {
      if (spin(has_news)) return;
    }
    std::unique_lock lock(mutex_);
    while (!has_news()) {
      asleep_ = true;
      if (!has_news()) wake_.wait(lock);
    }
  }

  void serve(int thread) {
    for (uint32_t seen = 0;; work(thread)) {
      wait_for_news(seen);
      seen = epoch_;
      if (stopping_) return;
    }
  }

  alignas(kAlignment) std::atomic<uint32_t> epoch_ = 0;
  std::atomic<bool> stopping_ = false;
  Function function_ = nullptr;
  const void* context_ = nullptr;
  alignas(kAlignment) std::atomic<int64_t> unfinished_ = 0;
  alignas(kAlignment) std::atomic<bool> asleep_ = false;  // Whether any worker may be.
  std::vector<Share> shares_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  pid_t process_ = getpid();
};

ThreadPool::ThreadPool(int threads) : size_(threads) {
  if (threads <= 1) return;
  const std::vector<int> allowed = allowed_processors();
  threads = std::min(threads, static_cast<int>(allowed.size()));
  if (threads == 1) return;
  std::vector<int> best = processors_for(threads, allowed);
  if (best == allowed) best.clear();  // A mask of their own would not follow a cpuset that grows.
  workers_ = std::make_unique<Workers>(threads, best);
}

ThreadPool::~ThreadPool() {
  if (workers_ && workers_->forked()) std::ignore = workers_.release();  // Nothing to join.
}

void ThreadPool::start_run() {
  if (workers_ && std::exchange(used_, false)) workers_->announce();
}

void ThreadPool::dispatch(int64_t tasks, Function function, const void* context) {
  used_ = true;
  workers_->run(tasks, function, context);
}

}  // namespace twite
