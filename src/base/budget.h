// A cap on the memory for tensors, weights and scratch that one load, or one session, may hold.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace twite {

class Budget {
 public:
  explicit Budget(size_t limit);  // 0 means the machine's memory.

  // While it lives, this thread's charges go to `budget`, which must outlast it.
  class Scope {
   public:
    explicit Scope(const std::shared_ptr<Budget>& budget);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const std::shared_ptr<Budget>* outer_;
  };

 private:
  friend class Charge;

  size_t limit_;
  std::atomic<size_t> used_ = 0;
};

// Holds bytes of the thread's budget, if it has one. Throws OutOfMemory if there are too few.
class Charge {
 public:
  Charge() = default;
  explicit Charge(size_t bytes);
  Charge(Charge&&) noexcept = default;
  Charge& operator=(Charge&& other) noexcept;
  ~Charge();

  void grow(size_t bytes);  // The thread must still be serving the same budget.

 private:
  std::shared_ptr<Budget> budget_;
  size_t bytes_ = 0;
};

[[noreturn]] void out_of_memory(size_t bytes);  // The system has refused them.

}  // namespace twite
