#include "base/buffer.h"

#include <new>

#include "twite/error.h"

namespace twite {

Buffer::Buffer(size_t size)
    : data_(
          static_cast<std::byte*>(operator new(size, std::align_val_t{kAlignment}, std::nothrow))),
      size_(size) {
  require(data_ != nullptr, "out of memory: {} bytes are needed", size);
}

void Buffer::reserve(size_t size) {
  if (data_ && size <= size_) return;
  *this = Buffer();  // The old and the new need not exist at once.
  *this = Buffer(size);
}

void Buffer::Free::operator()(std::byte* data) const {
  operator delete(data, std::align_val_t{kAlignment});
}

}  // namespace twite
