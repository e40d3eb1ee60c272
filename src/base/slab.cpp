#include "base/slab.h"

#include <algorithm>

#include "base/buffer.h"
#include "base/pages.h"
#include "base/sizes.h"

namespace twite {
namespace {

constexpr size_t kRegion = 16 * kHugePage;
constexpr size_t kHeapBytes = kHugePage / 2;  // A small model would leave a huge page mostly empty.

}  // namespace

std::shared_ptr<std::byte> Slab::take(size_t size) {
  taken_ += checked_size(size);
  if (taken_ <= kHeapBytes || size == 0) {
    const auto buffer = std::make_shared<Buffer>(size);
    return {buffer, buffer->data()};
  }
  size = round_up(size, kAlignment);
  const auto charge = std::make_shared<Charge>(size);
  if (size > free_.size()) {
    const std::span<std::byte> pages = map_pages(std::max(size, kRegion));
    discard_pages(free_);
    region_.reset(pages.data(), [pages](std::byte* /*data*/) { unmap_pages(pages); });
    free_ = pages;
  }
  const std::span<std::byte> piece = free_.first(size);
  free_ = free_.subspan(size);
  // A deleter outlives its call for as long as there are weak pointers.
  return {piece.data(), [piece, region = region_, held = charge](std::byte* /*data*/) mutable {
            discard_pages(piece);
            region.reset();
            held.reset();
          }};
}

}  // namespace twite
