#include "base/budget.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <unistd.h>

#include "twite/error.h"

namespace twite {
namespace {

thread_local const std::shared_ptr<Budget>* current_budget = nullptr;

size_t machine_memory() {
  static const auto bytes = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  return std::min<uint64_t>(bytes, SIZE_MAX);
}

}  // namespace

Budget::Budget(size_t limit) : limit_(limit == 0 ? machine_memory() : limit) {}

Budget::Scope::Scope(const std::shared_ptr<Budget>& budget)
    : outer_(std::exchange(current_budget, &budget)) {}

Budget::Scope::~Scope() { current_budget = outer_; }

Charge::Charge(size_t bytes) : bytes_(bytes) {
  if (current_budget == nullptr) return;
  Budget& budget = **current_budget;
  size_t used = budget.used_;
  do {
    if (bytes > budget.limit_ - used) {
      throw OutOfMemory(formatted("it needs {} bytes on top of {}, and the memory limit is {}",
                                  bytes, used, budget.limit_));
    }
  } while (!budget.used_.compare_exchange_weak(used, used + bytes));
  budget_ = *current_budget;
}

Charge& Charge::operator=(Charge&& other) noexcept {
  std::swap(budget_, other.budget_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

void Charge::grow(size_t bytes) {
  Charge more(bytes);
  bytes_ += std::exchange(more.bytes_, 0);
  budget_ = more.budget_;
}

Charge::~Charge() {
  if (budget_) budget_->used_ -= bytes_;
}

void out_of_memory(size_t bytes) {
  throw OutOfMemory(formatted("out of memory: {} bytes are needed", bytes));
}

}  // namespace twite
