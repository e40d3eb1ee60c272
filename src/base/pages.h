// Memory straight from the system, which gets it back as soon as it is freed.
#pragma once

#include <cstddef>
#include <span>

namespace twite {

inline constexpr size_t kHugePage = size_t{2} << 20U;

// At least `size` bytes. They lie in huge pages, each of which spares 511 faults, wherever they
// fill at least half of one. Running out of memory throws Error.
std::span<std::byte> map_pages(size_t size);
void unmap_pages(std::span<std::byte> pages);

// Frees the whole pages within `bytes`, a part of such memory, and keeps their addresses.
void discard_pages(std::span<std::byte> bytes);

}  // namespace twite
