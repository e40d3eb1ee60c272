#include "base/buffer.h"

#include <algorithm>
#include <new>
#include <utility>

#include "base/pages.h"

namespace twite {
namespace {

constexpr size_t kPooledBytes = size_t{64} << 10U;
constexpr size_t kMaxSpare = 4;

thread_local BufferPool* current_pool = nullptr;

}  // namespace

Buffer::Buffer(size_t size) : charge_(size), size_(size) {
  if (current_pool != nullptr && size >= kPooledBytes) {
    data_ = current_pool->take(size);
  } else if (size >= kHugePage / 2) {
    const std::span<std::byte> pages = map_pages(size);
    data_ = {pages.data(), Free{pages.size()}};
  } else {
    data_.reset(
        static_cast<std::byte*>(operator new(size, std::align_val_t{kAlignment}, std::nothrow)));
    if (!data_) out_of_memory(size);
  }
}

void Buffer::reserve(size_t size) {
  if (data_ && size <= size_) return;
  *this = Buffer();  // The old and the new need not exist at once.
  *this = Buffer(size);
}

void Buffer::Free::operator()(std::byte* data) const {
  if (mapped == 0) {
    operator delete(data, std::align_val_t{kAlignment});
  } else if (current_pool != nullptr && current_pool->spare_.size() < kMaxSpare) {
    current_pool->spare_.emplace_back(data, *this);
  } else {
    unmap_pages({data, mapped});
  }
}

BufferPool::Scope::Scope(BufferPool& pool) : outer_(current_pool) {
  pool.spare_.reserve(kMaxSpare);  // So that freeing cannot throw.
  current_pool = &pool;
}

BufferPool::Scope::~Scope() { current_pool = outer_; }

// The smallest spare that fits. If none does, new pages take the place of the largest.
BufferPool::Pages BufferPool::take(size_t size) {
  const auto length = [](const Pages& pages) { return pages.get_deleter().mapped; };
  const auto is_better = [&](const Pages& a, const Pages& b) {
    return length(a) >= size && length(b) >= size ? length(a) < length(b) : length(a) > length(b);
  };
  if (!spare_.empty()) {
    const auto best = std::min_element(spare_.begin(), spare_.end(), is_better);
    Pages pages = std::move(*best);
    spare_.erase(best);
    if (length(pages) >= size) return pages;
    unmap_pages({pages.release(), length(pages)});
  }
  const std::span<std::byte> pages = map_pages(size);
  return {pages.data(), Buffer::Free{pages.size()}};
}

}  // namespace twite
