// Aligned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace twite {

inline constexpr size_t kAlignment = 64;

template <class T>
constexpr T ceil_div(T a, std::type_identity_t<T> b) {
  return (a + b - 1) / b;
}
template <class T>
constexpr T round_up(T a, std::type_identity_t<T> multiple) {
  return ceil_div(a, multiple) * multiple;
}

// Uninitialised bytes on a cache-line boundary. Running out of memory throws Error.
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
  struct Free {
    void operator()(std::byte* data) const;
  };

  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
};

}  // namespace twite
