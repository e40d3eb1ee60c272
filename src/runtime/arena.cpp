#include "runtime/arena.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "base/buffer.h"
#include "base/sizes.h"

namespace twite {
namespace {

constexpr size_t kCloseEnough = 50;  // Within one part in this many of the floor.
constexpr int kRoundsPerOrder = 8;
constexpr size_t kMaxEffort = 1'000'000;  // No placement is begun after this many steps of work.

size_t padded_size(const Block& block) { return round_up(block.size, kAlignment); }

// The blocks placed so far, indexed by step so that finding rivals does not scan them all.
class Filler {
 public:
  explicit Filler(int steps) : alive_(2 * static_cast<size_t>(steps)), starting_(steps) {}

  void place(Block& block) {
    std::vector<const Block*>& rivals = rivals_;
    rivals.clear();
    for (size_t span = leaf(block.first_step); span > 0; span /= 2) {
      rivals.insert(rivals.end(), alive_[span].begin(), alive_[span].end());
    }
    for (int step = block.first_step + 1; step <= block.last_step; ++step) {
      rivals.insert(rivals.end(), starting_[step].begin(), starting_[step].end());
    }
    effort_ += 1 + rivals.size() + static_cast<size_t>(block.last_step - block.first_step);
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

    bytes_ = std::max(bytes_, checked_size(uint64_t{block.offset} + padded_size(block)));
    starting_[block.first_step].push_back(&block);
    for (size_t low = leaf(block.first_step), high = leaf(block.last_step + 1); low < high;
         low /= 2, high /= 2) {
      if (low % 2 == 1) alive_[low++].push_back(&block);
      if (high % 2 == 1) alive_[--high].push_back(&block);
    }
  }

  size_t effort() const { return effort_; }
  size_t bytes() const { return bytes_; }

 private:
  size_t leaf(int step) const { return starting_.size() + static_cast<size_t>(step); }

  // A segment tree over the steps, so that a long life takes a few entries, not one a step.
  std::vector<std::vector<const Block*>> alive_;
  std::vector<std::vector<const Block*>> starting_;
  std::vector<const Block*> rivals_;
  size_t effort_ = 0, bytes_ = 0;
};

// What is placed first, in the order in which they are tried: the large, the large and long-lived,
// the early, the late.
using Urgency = double (*)(const Block&);
constexpr Urgency kUrgencies[] = {
    [](const Block& b) { return static_cast<double>(b.size); },
    [](const Block& b) { return static_cast<double>(b.size) * (b.last_step - b.first_step + 1); },
    [](const Block& b) { return -static_cast<double>(b.first_step); },
    [](const Block& b) { return static_cast<double>(b.last_step); },
};

}  // namespace

size_t peak_live_bytes(std::span<const Block> blocks) {
  std::vector<uint64_t> changes;  // By step. Sums wrap around, so a fall is a large rise.
  for (const Block& block : blocks) {
    changes.resize(std::max(changes.size(), static_cast<size_t>(block.last_step) + 2));
    const size_t size = round_up(checked_size(block.size), kAlignment);
    changes[block.first_step] += size;
    changes[block.last_step + 1] -= size;
  }
  uint64_t live = 0, peak = 0;
  for (const uint64_t change : changes) peak = std::max(peak, live += change);
  return checked_size(peak);
}

ArenaSize place_blocks(std::span<Block> blocks) {
  std::vector<Block> trial(blocks.begin(), blocks.end());
  std::vector<Block*> order;
  int steps = 0;
  for (Block& block : trial) {
    if (block.size > 0) order.push_back(&block);
    steps = std::max(steps, block.last_step + 1);
  }
  ArenaSize best{std::numeric_limits<size_t>::max(), peak_live_bytes(blocks)};
  const size_t goal = best.peak_live_bytes + best.peak_live_bytes / kCloseEnough;
  size_t effort = 0;
  for (const Urgency urgency : kUrgencies) {
    std::stable_sort(order.begin(), order.end(),
                     [&](const Block* a, const Block* b) { return urgency(*a) > urgency(*b); });
    for (int round = 0; round < kRoundsPerOrder; ++round) {
      Filler placement(steps);
      for (Block* block : order) placement.place(*block);
      if (placement.bytes() < best.bytes) {
        best.bytes = placement.bytes();
        std::copy(trial.begin(), trial.end(), blocks.begin());
      }
      effort += placement.effort();
      if (best.bytes <= goal || effort > kMaxEffort) return best;
      // Those that stuck out choose first next time.
      std::stable_partition(order.begin(), order.end(), [&](const Block* block) {
        return block->offset + padded_size(*block) > goal;
      });
    }
  }
  return best;
}

}  // namespace twite
