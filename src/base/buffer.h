// Aligned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/budget.h"
#include "base/sizes.h"

namespace twite {

inline constexpr size_t kAlignment = 64;

// Uninitialised bytes on a cache-line boundary. They count against the thread's budget.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  bool contains(const void* pointer) const {
    return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(data()) < size_;
  }

  // Makes room for `size` bytes, losing the contents if it has to grow.
  void reserve(size_t size);

 private:
  friend class BufferPool;

  struct Free {
    size_t mapped;  // The length of its own mapping, or 0 for heap memory.

    void operator()(std::byte* data) const;
  };

  Charge charge_;
  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
};

// Pages that large temporaries hand on to each other, since a new page costs more than filling it.
// They go back to the system with the pool.
class BufferPool {
 public:
  // While it lives, this thread's large buffers come from `pool`, and return to it.
  class Scope {
   public:
    explicit Scope(BufferPool& pool);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    BufferPool* outer_;
  };

 private:
  friend class Buffer;
  using Pages = std::unique_ptr<std::byte, Buffer::Free>;

  Pages take(size_t size);

  std::vector<Pages> spare_;
};

}  // namespace twite
