// Memory for data that is written once and kept, such as packed weights.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace twite {

// Lays pieces end to end in huge pages, which take a fraction of the faults of small ones and stay
// apart from the heap's temporaries. A piece returns its pages to the system when it dies.
class Slab {
 public:
  std::shared_ptr<std::byte> take(size_t size);  // Uninitialised, on a cache-line boundary.

 private:
  std::shared_ptr<std::byte> region_;
  std::span<std::byte> free_;
  size_t taken_ = 0;
};

}  // namespace twite
