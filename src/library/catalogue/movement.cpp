// Operators that rearrange elements of any type.
#include "library/catalogue/numbers.h"
#include "ops/builders.h"
#include "ops/rearrange.h"

namespace twite::catalogue {
namespace {

int64_t few_parts(int64_t count) {
  constexpr int64_t kMaxParts = 4096;
  require(count > 0 && count <= kMaxParts, "{} parts are not from 1 to {}", count, kMaxParts);
  return count;
}

// Distinct, and counted from the start. By default, the first `count`.
Dims axes_of(Call call, int count, std::string_view name = "axes") {
  Dims axes;
  for (const int64_t listed : call.has(name) ? call.dims(name) : Dims::range(0, count)) {
    const int axis = normalize_axis(listed, call[0].rank());
    require(!axes.contains(axis), "axis {} is listed twice", axis);
    axes.push_back(axis);
  }
  return axes;
}

Value flatten(Call call) {
  const Shape& shape = call[0].shape();
  const int axis = normalize_axis(call.integer("axis"), shape.size());
  return reshape(call[0], shape.slice(0, axis).joined({shape.slice(axis).product()}));
}

Value permute(Call call) {
  Dims order = axes_of(call, call[0].rank());
  if (!call.has("axes")) std::reverse(order.begin(), order.end());
  return transpose(call[0], order);
}

std::vector<Value> split_up(Call call) {
  require(call.has("count") != call.has("sizes"), "one of count and sizes must be given");
  const int64_t axis = call.integer("axis");
  if (call.has("count")) return split_evenly(call[0], axis, few_parts(call.integer("count")));
  few_parts(std::ssize(call.integers("sizes")));
  return split(call[0], axis, call.integers("sizes"));
}

Value strided_slice(Call call) {
  const Dims starts = call.dims("starts"), axes = axes_of(call, starts.size());
  require(axes.size() == starts.size(), "starts {} and axes {} differ in length", starts, axes);
  const Dims ends = call.dims("ends", axes.size()), steps = call.dims("steps", axes.size());
  ops::Slice slice = ops::Slice::whole(call[0].shape());
  for (int i = 0; i < axes.size(); ++i) narrow(slice, axes[i], starts[i], ends[i], steps[i]);
  return emit(slice, {call[0]});
}

Value scatter(Call call) {
  using enum ops::Scatter::Combine;
  constexpr std::array kCombines = {kReplace, kAdd, kAdd, kMul, kMin, kMax};
  const auto chosen = call.choice<size_t>("combine");
  const bool subtracts = chosen == 2;
  require(!subtracts || !call[2].element().is_quantized(), "it cannot subtract quantized updates");
  return emit(ops::Scatter{kCombines.at(chosen)},
              {call[0], call[1], subtracts ? -call[2] : call[2]});
}

Dims margin(Call call, std::string_view name) {
  const Dims widths = call.dims(name, call[0].rank());
  for (const int64_t width : widths) require(width >= 0, "{} {} is negative", name, widths);
  return widths;
}

Value padded(Call call, Value x) {
  const auto mode = call.choice<ops::Pad::Mode>("mode");
  require(mode == ops::Pad::Mode::kConstant || !call.has("fill"), "only a constant has a fill");
  return pad(x, margin(call, "before"), margin(call, "after"), mode,
             call.has("fill") ? scalar(call, "fill", x.element()) : Value());
}

Value fill_border(Call call) {
  const Dims before = margin(call, "before"), after = margin(call, "after");
  Value x = call[0];
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t inside = x.dim(axis) - checked_add(before[axis], after[axis]);
    require(inside >= 0, "a border of {} and {} is wider than {}", before, after, call[0].shape());
    x = slice(x, axis, before[axis], inside);
  }
  return padded(call, x);
}

void add_reshaping(Catalogue& catalogue) {
  const Parameter axes = integers("axes", kOpen);
  catalogue.add("copy", "x as it is; with strides, in another layout.", "x", {},
                [](Call call) { return call[0]; });
  catalogue.add("reshape", "The same elements in another shape, where -1 takes what is left.", "x",
                {integers("shape")},
                [](Call call) { return reshape(call[0], call.dims("shape")); });
  catalogue.add("flatten", "Merges the axes from `axis` on.", "x", {integer("axis", int64_t{1})},
                flatten);
  catalogue.add("transpose", "Puts the axes in the given order, or in reverse.", "x", {axes},
                permute);
  catalogue.add("flip", "Reverses the elements along one axis, several or all.", "x",
                {integers("axis", kOpen)},
                [](Call call) { return flip(call[0], axes_of(call, call[0].rank(), "axis")); });
  catalogue.add("broadcast_to", "Repeats axes of size 1 to make a shape.", "x", {integers("shape")},
                [](Call call) { return broadcast(call[0], call.dims("shape")); });
  catalogue.add("tile", "Repeats x along each axis.", "x", {integers("repeats")},
                [](Call call) { return tile(call[0], call.dims("repeats", call[0].rank())); });
}

void add_parts(Catalogue& catalogue) {
  const Parameter axis = integer("axis", int64_t{0});
  catalogue.add("concat", "Joins the parts along an axis.", "parts*", {axis}, [](Call call) {
    return concat({call.operands().begin(), call.operands().end()}, call.integer("axis"));
  });
  catalogue.add("stack", "Joins the parts along a new axis.", "parts*", {axis},
                [](Call call) { return stack(call.operands(), call.integer("axis")); });
  catalogue
      .add("split", "Cuts an axis into count equal parts, or into parts of the given sizes.", "x",
           {integer("count", kOpen), integers("sizes", kOpen), axis}, split_up)
      .gives_list = true;
  catalogue
      .add("unstack", "The slices along an axis, without it.", "x", {axis},
           [](Call call) {
             few_parts(call[0].dim(call.integer("axis")));
             return unstack(call[0], call.integer("axis"));
           })
      .gives_list = true;
  catalogue.add("slice", "Python's start:end:step along the axes, or along the first ones.", "x",
                {integers("starts"), integers("ends"), integers("steps", int64_t{1}),
                 integers("axes", kOpen)},
                strided_slice);
  catalogue.add("gather", "Takes slices along an axis. An index out of range is an error.",
                "x indices", {axis}, [](Call call) {
                  return gather(call[0], call[1],
                                normalize_axis(call.integer("axis"), call[0].rank()));
                });
  catalogue.add("scatter_nd",
                "x with an update at each row of indices, in order. One out of range is an error.",
                "x indices updates",
                {choice("combine", {"replace", "add", "sub", "mul", "min", "max"})}, scatter);

  const std::vector<Parameter> border = {
      integers("before"), integers("after"),
      choice("mode", {"constant", "edge", "reflect", "symmetric", "wrap"}), real("fill", kOpen)};
  catalogue.add("pad", "Adds a border along each axis; by default, of zeros.", "x", border,
                [](Call call) { return padded(call, call[0]); });
  catalogue.add("fill_border", "Replaces the border of x with the padding of what is inside it.",
                "x", border, fill_border);
}

void add_blocks(Catalogue& catalogue) {
  const auto of_pixels = [&](std::string_view name, std::string_view summary, auto move) {
    catalogue.add(name, summary, "x", {integer("block"), flag("channel_major")}, [move](Call call) {
      return move(call[0], {call.integer("block"), call.flag("channel_major")});
    });
  };
  of_pixels("depth_to_space", "Spreads channels over square blocks of pixels.", depth_to_space);
  of_pixels("space_to_depth", "Gathers square blocks of pixels into channels.", space_to_depth);

  const auto of_batches = [&](std::string_view name, std::string_view summary, auto move,
                              std::string_view before, std::string_view after) {
    catalogue.add(name, summary, "x",
                  {integers("block"), integers(before, int64_t{0}), integers(after, int64_t{0})},
                  [=](Call call) {
                    const int axes = call[0].rank() - 2;
                    require(axes > 0, "{} is not [batch, space..., channels]", call[0].shape());
                    return move(call[0], call.dims("block", axes), call.dims(before, axes),
                                call.dims(after, axes));
                  });
  };
  of_batches("space_to_batch", "Pads, then makes an image of each place in a block.",
             space_to_batch, "pad_before", "pad_after");
  of_batches("batch_to_space", "Interleaves images into blocks of pixels, then crops.",
             batch_to_space, "crop_before", "crop_after");

  catalogue.add("channel_shuffle", "Interleaves the groups of the last axis.", "x",
                {integer("groups")},
                [](Call call) { return channel_shuffle(call[0], call.integer("groups")); });
}

}  // namespace

void add_movement(Catalogue& catalogue) {
  add_reshaping(catalogue);
  add_parts(catalogue);
  add_blocks(catalogue);
}

}  // namespace twite::catalogue
