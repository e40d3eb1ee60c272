#include "base/slab.h"

#include <algorithm>
#include <cstdint>

#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "twite/error.h"

namespace twite {
namespace {

constexpr size_t kHugePage = size_t{2} << 20U;
constexpr size_t kRegion = 16 * kHugePage;
constexpr size_t kHeapBytes = kHugePage / 2;  // A small model would leave a huge page mostly empty.

std::span<std::byte> whole_pages(std::span<std::byte> bytes, size_t page) {
  const auto start = reinterpret_cast<uintptr_t>(bytes.data());
  bytes = bytes.subspan(std::min(round_up(start, page) - start, bytes.size()));
  return bytes.first(bytes.size() / page * page);
}

void advise(std::span<std::byte> pages, int advice) {
  if (!pages.empty()) madvise(pages.data(), pages.size(), advice);
}

}  // namespace

void prefer_huge_pages(std::span<std::byte> bytes) {
  advise(whole_pages(bytes, kHugePage), MADV_HUGEPAGE);
}

std::shared_ptr<std::byte> Slab::take(size_t size) {
  taken_ += size;
  if (taken_ <= kHeapBytes || size == 0) {
    const auto buffer = std::make_shared<Buffer>(size);
    return {buffer, buffer->data()};
  }
  size = round_up(size, kAlignment);
  if (size > free_.size()) {
    const size_t length = std::max(round_up(size, kHugePage), kRegion) + kHugePage;
    void* data = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(data != MAP_FAILED, "out of memory: {} bytes are needed", size);
    advise(whole_pages(free_, getpagesize()), MADV_DONTNEED);
    region_.reset(static_cast<std::byte*>(data), [length](void* start) { munmap(start, length); });
    free_ = whole_pages({region_.get(), length}, kHugePage);
    prefer_huge_pages(free_);
  }
  const std::span<std::byte> piece = free_.first(size);
  free_ = free_.subspan(size);
  // A deleter outlives its call for as long as there are weak pointers.
  return {piece.data(), [piece, region = region_](std::byte* /*data*/) mutable {
            advise(whole_pages(piece, getpagesize()), MADV_DONTNEED);
            region.reset();
          }};
}

}  // namespace twite
