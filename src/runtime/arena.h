// Places blocks of memory so that those alive at the same time never overlap.
#pragma once

#include <cstddef>
#include <span>

namespace twite {

struct Block {
  size_t size = 0;
  int first_step = 0;
  int last_step = 0;  // Included.
  size_t offset = 0;  // Set by place_blocks.
};

struct ArenaSize {
  size_t bytes = 0;
  size_t peak_live_bytes = 0;  // No placement needs less.
};

size_t peak_live_bytes(std::span<const Block> blocks);

// Each goes into the tightest gap that fits. Several orders are tried, until one comes close to the
// floor. Offsets are on cache-line boundaries.
ArenaSize place_blocks(std::span<Block> blocks);

}  // namespace twite
