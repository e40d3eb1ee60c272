#include "ops/rearrange.h"

#include <algorithm>

namespace twite {
namespace {

// How many blocks make up `size`.
int64_t blocks_in(int64_t size, int64_t block) {
  require(block > 0 && size % block == 0, "{} is not a multiple of the block size {}", size, block);
  return size / block;
}

// Both sides are orders of [batch, row, row in the block, column, column in the block, channel].
Value move_blocks(Value x, const PixelBlocks& blocks, bool to_space) {
  require(x.rank() == 4, "the input {} must have four axes", x.shape());
  const Dims layout = blocks.channels_first ? Dims{0, 3, 1, 2} : Dims{0, 1, 2, 3};
  const Shape in = x.shape().picked(inverse_permutation(layout));
  const int64_t b = blocks.size;
  const int64_t h = to_space ? in[1] : blocks_in(in[1], b);
  const int64_t w = to_space ? in[2] : blocks_in(in[2], b);
  const int64_t c = to_space ? blocks_in(blocks_in(in[3], b), b) : in[3];
  const Shape out = to_space ? Shape{in[0], checked_mul(h, b), checked_mul(w, b), c}
                             : Shape{in[0], h, w, Dims{b, b, c}.product()};

  const Dims channels = blocks.channel_major ? Dims{5, 2, 4} : Dims{2, 4, 5};
  Dims from = blocks.channels_first ? Dims{0, 5, 1, 2, 3, 4} : Dims::range(0, 6);
  Dims to = blocks.channels_first ? Dims{0}.joined(channels).joined({1, 3})
                                  : Dims{0, 1, 3}.joined(channels);
  if (to_space) std::swap(from, to);
  x = reshape(x, Shape{in[0], h, b, w, b, c}.picked(from));
  return reshape(transpose(x, inverse_permutation(from).picked(to)), out.picked(layout));
}

// Takes [batch, size 0, block 0, size 1, block 1, ..., rest] to [blocks..., batch, sizes..., rest].
Dims blocks_first(int spatial) {
  Dims order{0};
  for (int i = 0; i < spatial; ++i) {
    order.insert(i, 2 * i + 2);
    order.push_back(2 * i + 1);
  }
  return order.joined({2 * spatial + 1});
}

// The axes of x after the batch and those of the block.
Dims axes_after(Value x, const Dims& block, const Dims& before, const Dims& after) {
  require(block.size() < x.rank() && before.size() == block.size() && after.size() == block.size(),
          "blocks of {} with margins {} and {} do not suit {}", block, before, after, x.shape());
  for (int i = 0; i < block.size(); ++i) {
    require(block[i] > 0, "the block {} is not positive", block);
    require(before[i] >= 0 && after[i] >= 0, "the margins {} and {} are negative", before, after);
  }
  return x.shape().slice(block.size() + 1);
}

}  // namespace

Value flip(Value x, const Dims& axes) {
  ops::Slice slice = ops::Slice::whole(x.shape());
  for (const int64_t axis : axes) narrow(slice, normalize_axis(axis, x.rank()), -1, INT64_MIN, -1);
  return emit(slice, {x});
}

Value stack(Values parts, int64_t axis) {
  std::vector<Value> layers;
  for (const Value part : parts) layers.push_back(unsqueeze(part, {axis}));
  return concat(std::move(layers), axis);
}

std::vector<Value> unstack(Value x, int64_t axis) {
  std::vector<Value> parts = split(x, axis, std::vector<int64_t>(x.dim(axis), 1));
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

std::vector<Value> split_evenly(Value x, int64_t axis, int64_t count) {
  require(count > 0 && x.dim(axis) % count == 0, "cannot split axis {} of {} in {}", axis,
          x.shape(), count);
  return split(x, axis, std::vector<int64_t>(count, x.dim(axis) / count));
}

int64_t slice_bound(int64_t bound, int64_t size, int64_t step) {
  const int64_t back = step < 0 ? 1 : 0;
  return std::clamp(bound < 0 ? bound + size : bound, -back, size - back);
}

void narrow(ops::Slice& slice, int64_t axis, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "a step is zero");
  const int64_t size = slice.sizes[axis];
  if (size == 0) return;
  step = std::clamp(step, -size, size);
  start = slice_bound(start, size, step);
  end = slice_bound(end, size, step);
  const int64_t distance = step < 0 ? start - end : end - start;
  slice.sizes[axis] = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  slice.starts[axis] = distance > 0 ? start : 0;
  slice.steps[axis] = step;
}

Value depth_to_space(Value x, const PixelBlocks& blocks) { return move_blocks(x, blocks, true); }
Value space_to_depth(Value x, const PixelBlocks& blocks) { return move_blocks(x, blocks, false); }

Value space_to_batch(Value x, const Dims& block, const Dims& before, const Dims& after) {
  const Dims rest = axes_after(x, block, before, after);
  const Dims none = Dims::filled(rest.size(), 0);
  x = pad(x, Dims{0}.joined(before).joined(none), Dims{0}.joined(after).joined(none));
  Shape split{x.dim(0)};
  Shape result{checked_mul(x.dim(0), block.product())};
  for (int i = 0; i < block.size(); ++i) {
    result.push_back(blocks_in(x.dim(i + 1), block[i]));
    split = split.joined({result.back(), block[i]});
  }
  split.push_back(rest.product());
  return reshape(transpose(reshape(x, split), blocks_first(block.size())), result.joined(rest));
}

Value batch_to_space(Value x, const Dims& block, const Dims& before, const Dims& after) {
  const Dims rest = axes_after(x, block, before, after);
  const Dims sizes = x.shape().slice(1, block.size() + 1);
  Shape whole{blocks_in(x.dim(0), block.product())};
  x = reshape(x, block.joined(whole).joined(sizes).joined({rest.product()}));
  for (int i = 0; i < block.size(); ++i) whole.push_back(checked_mul(sizes[i], block[i]));
  x = reshape(transpose(x, inverse_permutation(blocks_first(block.size()))), whole.joined(rest));
  for (int i = 0; i < block.size(); ++i) {
    x = slice(x, i + 1, before[i], whole[i + 1] - checked_add(before[i], after[i]));
  }
  return x;
}

Value channel_shuffle(Value x, int64_t groups) {
  require(groups > 0 && x.dim(-1) % groups == 0, "{} channels do not make {} groups", x.dim(-1),
          groups);
  const Shape grouped = x.shape().with(x.rank() - 1, groups).joined({x.dim(-1) / groups});
  return reshape(move_axis(reshape(x, grouped), -1, -2), x.shape());
}

}  // namespace twite
