// Operators that rearrange elements in a way that shapes and constants decide.
#include <algorithm>
#include <utility>

#include "formats/tflite/builders.h"
#include "twite/ops/pooling.h"

namespace twite::tflite {
namespace {

// The shape is an operand if that is a vector, and otherwise an option.
Value reshape_to(const Operation& op) {
  if (op[1] && op[1].rank() == 1) return reshape(op[0], known_dims(op[1]));
  const Shape shape = dims(op.options<schema::ReshapeOptions>().new_shape());
  return reshape(op[0], shape == Shape{0} ? Shape() : shape);  // How old files say "scalar".
}

Value squeeze_axes(const Operation& op) {
  const Dims listed = dims(op.options<schema::SqueezeOptions>().squeeze_dims());
  const int rank = op[0].rank();
  Dims axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (listed.empty() ? op[0].dim(axis) == 1
                       : listed.contains(axis) || listed.contains(axis - rank)) {
      axes.push_back(axis);
    }
  }
  return squeeze(op[0], axes);
}

// An operand with one entry for each axis of the first.
Dims per_axis(const Operation& op, size_t index) {
  const Dims values = known_dims(op[index]);
  require(values.size() == op[0].rank(), "{} does not have one entry for each axis of {}", values,
          op[0].shape());
  return values;
}

Value transpose_axes(const Operation& op) {
  Dims order = per_axis(op, 1);
  for (int64_t& axis : order) axis = normalize_axis(axis, order.size());
  return transpose(op[0], order);
}

Value reverse(const Operation& op) {
  ops::Slice slice = ops::Slice::whole(op[0].shape());
  for (int64_t listed : known_dims(op[1])) {
    const int axis = normalize_axis(listed, op[0].rank());
    slice.starts[axis] = std::max<int64_t>(slice.sizes[axis] - 1, 0);
    slice.steps[axis] = -1;
  }
  return emit(slice, {op[0]});
}

Value concatenation(const Operation& op) {
  using Options = schema::ConcatenationOptions;
  std::vector<Value> parts;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    parts.push_back(op[i].rank() == 0 ? reshape(op.as_output(i), {1}) : op.as_output(i));
  }
  return clamp(concat(parts, op.options<Options>().axis()), op.activation<Options>());
}

Value pack(const Operation& op) {
  const int axis = op.options<schema::PackOptions>().axis();
  std::vector<Value> parts;
  for (size_t i = 0; i < op.operands.size(); ++i)
    parts.push_back(unsqueeze(op.as_output(i), {axis}));
  return concat(parts, axis);
}

std::vector<Value> split_evenly(Value x, int64_t axis, int64_t count) {
  require(x.dim(axis) % count == 0, "cannot split axis {} of {} in {}", axis, x.shape(), count);
  return split(x, axis, std::vector<int64_t>(count, x.dim(axis) / count));
}

std::vector<Value> unpack(const Operation& op) {
  const int axis = op.options<schema::UnpackOptions>().axis();
  std::vector<Value> parts = split_evenly(op[0], axis, std::ssize(op.results));
  for (Value& part : parts) part = squeeze(part, {axis});
  return parts;
}

// (axis, x)
std::vector<Value> split_by_count(const Operation& op) {
  return split_evenly(op[1], known_integer(op[0]), std::ssize(op.results));
}

// (x, sizes, axis). One size may be -1, for whatever is left.
std::vector<Value> split_by_sizes(const Operation& op) {
  need({op[1], op[2]});
  std::vector<int64_t> sizes = known_integers(op[1]);
  const int64_t axis = known_integer(op[2]);
  int64_t given = 0;
  for (int64_t size : sizes) given = checked_add(given, std::max<int64_t>(size, 0));
  const auto open = std::find(sizes.begin(), sizes.end(), -1);
  if (open != sizes.end()) *open = op[0].dim(axis) - given;
  return split(op[0], axis, sizes);
}

// The two columns of a table with a row for each of `count` axes.
std::pair<Dims, Dims> margins(Value table, int count) {
  const std::vector<int64_t> values = known_integers(table);
  require(std::ssize(values) == 2 * count, "the margins {} are not [{}, 2]", table.shape(), count);
  std::pair<Dims, Dims> result;
  for (size_t i = 0; i < values.size(); ++i) {
    require(values[i] >= 0, "the margin {} is negative", values[i]);
    (i % 2 == 0 ? result.first : result.second).push_back(values[i]);
  }
  return result;
}

Value constant_pad(const Operation& op) {
  const auto [before, after] = margins(op[1], op[0].rank());
  return pad(op.as_output(0), before, after, ops::Pad::Mode::kConstant,
             op[2] ? reshape(op.as_output(2), {}) : Value());
}

Value mirror_pad(const Operation& op) {
  const auto [before, after] = margins(op[1], op[0].rank());
  const bool reflect =
      op.options<schema::MirrorPadOptions>().mode() == schema::MirrorPadMode::REFLECT;
  return pad(op[0], before, after, reflect ? ops::Pad::Mode::kReflect : ops::Pad::Mode::kSymmetric);
}

// (x, dilations, fill)
Value spread_out(const Operation& op) {
  return dilate(op.as_output(0), known_dims(op[1]), reshape(op.as_output(2), {}));
}

// How many blocks make up `size`.
int64_t blocks_in(int64_t size, int64_t block) {
  require(block > 0 && size % block == 0, "{} is not a multiple of the block size {}", size, block);
  return size / block;
}

Value depth_to_space(const Operation& op) {
  const int64_t b = op.options<schema::DepthToSpaceOptions>().block_size();
  const Shape& s = op[0].shape();
  const int64_t channels = blocks_in(blocks_in(s[3], b), b);
  const Value blocks =
      transpose(reshape(op[0], {s[0], s[1], s[2], b, b, channels}), {0, 1, 3, 2, 4, 5});
  return reshape(blocks, {s[0], checked_mul(s[1], b), checked_mul(s[2], b), channels});
}

Value space_to_depth(const Operation& op) {
  const int64_t b = op.options<schema::SpaceToDepthOptions>().block_size();
  const Shape& s = op[0].shape();
  const int64_t rows = blocks_in(s[1], b);
  const int64_t columns = blocks_in(s[2], b);
  const Value blocks =
      transpose(reshape(op[0], {s[0], rows, b, columns, b, s[3]}), {0, 1, 3, 2, 4, 5});
  return reshape(blocks, {s[0], rows, columns, checked_mul(s[3], b * b)});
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

// (x, block, margins)
Value space_to_batch(const Operation& op) {
  need({op[1], op[2]});
  const Dims block = known_dims(op[1]);
  const auto [before, after] = margins(op[2], block.size());
  const Dims rest = op[0].shape().slice(block.size() + 1);
  const Dims none = Dims::filled(rest.size(), 0);
  const Value x =
      pad(op[0], Dims{0}.joined(before).joined(none), Dims{0}.joined(after).joined(none));
  Shape split{x.dim(0)};
  Shape result{checked_mul(x.dim(0), block.product())};
  for (int i = 0; i < block.size(); ++i) {
    result.push_back(blocks_in(x.dim(i + 1), block[i]));
    split = split.joined({result.back(), block[i]});
  }
  split.push_back(rest.product());
  return reshape(transpose(reshape(x, split), blocks_first(block.size())), result.joined(rest));
}

// (x, block, crops)
Value batch_to_space(const Operation& op) {
  need({op[1], op[2]});
  const Dims block = known_dims(op[1]);
  const auto [before, after] = margins(op[2], block.size());
  const Dims sizes = op[0].shape().slice(1, block.size() + 1);
  const Dims rest = op[0].shape().slice(block.size() + 1);
  Shape whole{blocks_in(op[0].dim(0), block.product())};
  const Value blocks = reshape(op[0], block.joined(whole).joined(sizes).joined({rest.product()}));
  for (int i = 0; i < block.size(); ++i) whole.push_back(checked_mul(sizes[i], block[i]));
  Value x = reshape(transpose(blocks, inverse_permutation(blocks_first(block.size()))),
                    whole.joined(rest));
  for (int i = 0; i < block.size(); ++i) {
    x = slice(x, i + 1, before[i], whole[i + 1] - checked_add(before[i], after[i]));
  }
  return x;
}

constexpr Lowering kLowerings[] = {
    {Code::BATCH_TO_SPACE_ND, batch_to_space},
    {Code::BROADCAST_TO, [](const Operation& op) { return broadcast(op[0], known_dims(op[1])); }},
    {Code::CONCATENATION, concatenation},
    {Code::DEPTH_TO_SPACE, depth_to_space},
    {Code::DILATE, spread_out},
    {Code::EXPAND_DIMS,
     [](const Operation& op) { return unsqueeze(op[0], {known_integer(op[1])}); }},
    {Code::MIRROR_PAD, mirror_pad},
    {Code::PACK, pack},
    {Code::PAD, constant_pad},
    {Code::PADV2, constant_pad},
    {Code::RESHAPE, reshape_to},
    {Code::REVERSE_V2, reverse},
    {Code::SPACE_TO_BATCH_ND, space_to_batch},
    {Code::SPACE_TO_DEPTH, space_to_depth},
    {Code::SPLIT, split_by_count},
    {Code::SPLIT_V, split_by_sizes},
    {Code::SQUEEZE, squeeze_axes},
    {Code::TILE, [](const Operation& op) { return tile(op[0], known_dims(op[1])); }},
    {Code::TRANSPOSE, transpose_axes},
    {Code::UNPACK, unpack},
};

}  // namespace

Family movement_family() { return kLowerings; }

}  // namespace twite::tflite
