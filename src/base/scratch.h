// Working memory for reference kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace twite {
namespace detail {

void* push_scratch(int64_t count, size_t element_size);
void pop_scratch();

}  // namespace detail

// Uninitialised elements from a stack that keeps its memory, so that a run like the
// one before allocates nothing.
template <class T>
class Scratch : public std::span<T> {
 public:
  explicit Scratch(int64_t count)
      : std::span<T>(static_cast<T*>(detail::push_scratch(count, sizeof(T))),
                     static_cast<size_t>(count)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { detail::pop_scratch(); }
};

}  // namespace twite
