#include "runtime/arena.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "base/buffer.h"
#include "twite/error.h"

namespace twite {
namespace {

size_t padded_size(const Block& block) { return round_up(block.size, kAlignment); }

// The blocks placed so far, indexed by step so that finding rivals does not scan them all.
class Placement {
 public:
  explicit Placement(int steps) : alive_(steps), starting_(steps) {}

  void place(Block& block) {
    std::vector<const Block*> rivals = alive_[block.first_step];
    for (int step = block.first_step + 1; step <= block.last_step; ++step) {
      rivals.insert(rivals.end(), starting_[step].begin(), starting_[step].end());
    }
    std::sort(rivals.begin(), rivals.end(),
              [](const Block* a, const Block* b) { return a->offset < b->offset; });

    constexpr size_t kNoGap = std::numeric_limits<size_t>::max();
    size_t tightest = kNoGap;
    size_t end = 0;
    for (const Block* rival : rivals) {
      if (rival->offset >= end + block.size && rival->offset - end < tightest) {
        tightest = rival->offset - end;
        block.offset = end;
      }
      end = std::max(end, rival->offset + padded_size(*rival));
    }
    if (tightest == kNoGap) block.offset = end;
    require(uint64_t{block.offset} + padded_size(block) <= kNoGap / 2,
            "the model needs more memory than this machine can address");

    starting_[block.first_step].push_back(&block);
    for (int step = block.first_step; step <= block.last_step; ++step) {
      alive_[step].push_back(&block);
    }
  }

  ArenaSize size() const {
    ArenaSize size;
    for (const std::vector<const Block*>& blocks : alive_) {
      size_t live = 0;
      for (const Block* block : blocks) {
        live += padded_size(*block);
        size.bytes = std::max(size.bytes, block->offset + padded_size(*block));
      }
      size.peak_live_bytes = std::max(size.peak_live_bytes, live);
    }
    return size;
  }

 private:
  std::vector<std::vector<const Block*>> alive_;
  std::vector<std::vector<const Block*>> starting_;
};

}  // namespace

ArenaSize place_blocks(std::span<Block> blocks) {
  std::vector<Block*> order;
  int steps = 0;
  for (Block& block : blocks) {
    if (block.size > 0) order.push_back(&block);
    steps = std::max(steps, block.last_step + 1);
  }
  std::stable_sort(order.begin(), order.end(),
                   [](const Block* a, const Block* b) { return a->size > b->size; });
  Placement placement(steps);
  for (Block* block : order) placement.place(*block);
  return placement.size();
}

}  // namespace twite
