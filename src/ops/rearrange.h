// Rearrangements that are built from reshapes, transposes and slices.
#pragma once

#include "twite/ops/movement.h"

namespace twite {

Value flip(Value x, const Dims& axes);
Value stack(Values parts, int64_t axis = 0);
std::vector<Value> unstack(Value x, int64_t axis = 0);
std::vector<Value> split_evenly(Value x, int64_t axis, int64_t count);

// Python's slicing: bounds may count from the end, and stop at the edges. slice_bound gives the
// position that one stands for, and narrow applies start:end:step to an axis that is still whole.
int64_t slice_bound(int64_t bound, int64_t size, int64_t step);
void narrow(ops::Slice& slice, int64_t axis, int64_t start, int64_t end, int64_t step);

// Square blocks of pixels, in images of four axes.
struct PixelBlocks {
  int64_t size;
  bool channel_major = false;  // Among the channels, the place in the block varies fastest.
  bool channels_first = false;
};

Value depth_to_space(Value x, const PixelBlocks& blocks);
Value space_to_depth(Value x, const PixelBlocks& blocks);

// x is [batch, an axis for each of the block's, ...]. In the larger batch, the place in the block
// varies slowest. The margins are padded with zeros on the way there, and cropped on the way back.
Value space_to_batch(Value x, const Dims& block, const Dims& before, const Dims& after);
Value batch_to_space(Value x, const Dims& block, const Dims& before, const Dims& after);

// Deals the last axis out from its groups: the first channel of each, then the second, and so on.
Value channel_shuffle(Value x, int64_t groups);

}  // namespace twite
