// Operators that rearrange elements in a way that shapes and constants decide.
#include <algorithm>
#include <utility>

#include "formats/tflite/builders.h"
#include "ops/layers/pooling.h"
#include "ops/rearrange.h"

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

Value concatenation(const Operation& op) {
  using Options = schema::ConcatenationOptions;
  std::vector<Value> parts;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    parts.push_back(op[i].rank() == 0 ? reshape(op.as_output(i), {1}) : op.as_output(i));
  }
  return clamp(concat(parts, op.options<Options>().axis()), op.activation<Options>());
}

Value pack(const Operation& op) {
  std::vector<Value> parts(op.operands.size());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = op.as_output(i);
  return stack(parts, op.options<schema::PackOptions>().axis());
}

std::vector<Value> unpack(const Operation& op) {
  const int axis = op.options<schema::UnpackOptions>().axis();
  require(op[0].dim(axis) == std::ssize(op.results), "cannot split axis {} of {} in {}", axis,
          op[0].shape(), op.results.size());
  return unstack(op[0], axis);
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

template <class Options, auto kMove>
Value move_pixels(const Operation& op) {
  return kMove(op[0], {op.options<Options>().block_size()});
}

// (x, block, margins)
template <auto kMove>
Value move_batches(const Operation& op) {
  need({op[1], op[2]});
  const Dims block = known_dims(op[1]);
  const auto [before, after] = margins(op[2], block.size());
  return kMove(op[0], block, before, after);
}

constexpr Lowering kLowerings[] = {
    {Code::BATCH_TO_SPACE_ND, move_batches<batch_to_space>},
    {Code::BROADCAST_TO, [](const Operation& op) { return broadcast(op[0], known_dims(op[1])); }},
    {Code::CONCATENATION, concatenation},
    {Code::DEPTH_TO_SPACE, move_pixels<schema::DepthToSpaceOptions, depth_to_space>},
    {Code::DILATE, spread_out},
    {Code::EXPAND_DIMS,
     [](const Operation& op) { return unsqueeze(op[0], {known_integer(op[1])}); }},
    {Code::MIRROR_PAD, mirror_pad},
    {Code::PACK, pack},
    {Code::PAD, constant_pad},
    {Code::PADV2, constant_pad},
    {Code::RESHAPE, reshape_to},
    {Code::REVERSE_V2, [](const Operation& op) { return flip(op[0], known_dims(op[1])); }},
    {Code::SPACE_TO_BATCH_ND, move_batches<space_to_batch>},
    {Code::SPACE_TO_DEPTH, move_pixels<schema::SpaceToDepthOptions, space_to_depth>},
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
