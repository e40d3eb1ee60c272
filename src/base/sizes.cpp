#include "base/sizes.h"

#include "twite/error.h"

namespace twite {

size_t checked_size(uint64_t bytes, uint64_t count) {
  ptrdiff_t size = 0;
  if (__builtin_mul_overflow(bytes, count, &size)) {
    fail("{}{} bytes are more memory than this machine can address",
         count == 1 ? std::string() : formatted("{} times ", count), bytes);
  }
  return static_cast<size_t>(size);
}

}  // namespace twite
