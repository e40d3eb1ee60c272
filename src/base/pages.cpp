#include "base/pages.h"

#include <algorithm>
#include <cstdint>

#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"

namespace twite {
namespace {

size_t distance_to_boundary(const std::byte* data, size_t page) {
  return -reinterpret_cast<uintptr_t>(data) % page;
}

}  // namespace

std::span<std::byte> map_pages(size_t size) {
  if (size >= PTRDIFF_MAX - 2 * kHugePage) out_of_memory(size);
  const size_t length =
      round_up(size, size % kHugePage >= kHugePage / 2 ? kHugePage : getpagesize());
  void* data =
      mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) out_of_memory(size);
  const std::span all(static_cast<std::byte*>(data), length + kHugePage);
  const size_t start = distance_to_boundary(all.data(), kHugePage);
  unmap_pages(all.first(start));
  unmap_pages(all.subspan(start + length));
  madvise(&all[start], length, MADV_HUGEPAGE);
  return all.subspan(start, length);
}

void unmap_pages(std::span<std::byte> pages) {
  if (!pages.empty()) munmap(pages.data(), pages.size());
}

void discard_pages(std::span<std::byte> bytes) {
  const size_t page = getpagesize();
  bytes = bytes.subspan(std::min(distance_to_boundary(bytes.data(), page), bytes.size()));
  if (bytes.size() >= page) madvise(bytes.data(), bytes.size() / page * page, MADV_DONTNEED);
}

}  // namespace twite
