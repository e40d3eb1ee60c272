// Operators that rearrange elements.
#include "formats/onnx/lower/common.h"
#include "ops/rearrange.h"

namespace twite::onnx {
namespace {

Lowering reshape_to(Call& call) {
  return [allow_zero = call.flag("allowzero")](In in) {
    Shape shape = known_dims(in[1]);
    for (int i = 0; i < shape.size(); ++i) {
      if (shape[i] == 0 && !allow_zero) shape[i] = in[0].dim(i);
    }
    return reshape(in[0], shape);
  };
}

Lowering flatten(Call& call) {
  return [axis = call.integer("axis", 1)](In in) {
    const Shape& shape = in[0].shape();
    const int at = axis == shape.size() ? shape.size() : normalize_axis(axis, shape.size());
    return reshape(in[0], {shape.slice(0, at).product(), shape.slice(at).product()});
  };
}

Lowering squeeze_axes(Call& call) {
  return [listed = ListArgument(call, "axes", 1, 13)](In in) {
    Dims axes = listed.dims(in);
    if (axes.empty()) {
      for (int i = 0; i < in[0].rank(); ++i) {
        if (in[0].dim(i) == 1) axes.push_back(i);
      }
    }
    return squeeze(in[0], axes);
  };
}

Lowering unsqueeze_axes(Call& call) {
  return
      [axes = ListArgument(call, "axes", 1, 13)](In in) { return unsqueeze(in[0], axes.dims(in)); };
}

Lowering permute(Call& call) {
  return [perm = call.dims("perm")](In in) {
    Dims order = axes_or_all(perm, in[0].rank());
    if (perm.empty()) std::reverse(order.begin(), order.end());
    return transpose(in[0], order);
  };
}

// As in ONNX Runtime, a part that adds nothing to the axis may have any other sizes: a loop that
// makes no trip cannot know those of its rows.
Lowering concatenate(Call& call) {
  return [axis = call.integer("axis")](In in) {
    std::vector<Value> parts(in.values.begin(), in.values.end());
    const auto is_empty = [&](Value x) { return x.dim(axis) == 0; };
    if (!std::all_of(parts.begin(), parts.end(), is_empty)) std::erase_if(parts, is_empty);
    return concat(std::move(parts), axis);
  };
}

Lowering split_into(Call& call) {
  const int64_t parts = call.num_outputs();
  require(call.integer("num_outputs", parts) == parts, "num_outputs is not the number of outputs");
  return [=, axis = call.integer("axis", 0), listed = ListArgument(call, "split", 1, 13)](In in) {
    std::vector<int64_t> sizes = listed.values(in);
    if (sizes.empty()) {
      const int64_t total = in[0].dim(axis);
      const int64_t size = (total + parts - 1) / parts;
      for (int64_t i = 0; i < parts; ++i) {
        sizes.push_back(std::clamp<int64_t>(total - i * size, 0, size));
      }
    }
    require(std::ssize(sizes) == parts, "{} sizes for {} outputs", sizes.size(), parts);
    return split(in[0], axis, sizes);
  };
}

// Python's slicing, except that a backward slice starts no earlier than the first element.
Lowering strided_slice(Call& call) {
  return [first = ListArgument(call, "starts", 1, 10), last = ListArgument(call, "ends", 2, 10),
          along = ListArgument(call, "axes", 3, 10)](In in) {
    need({in[1], in[2], in[3], in[4]});
    const Dims starts = first.dims(in);
    const Dims ends = last.dims(in);
    const Dims listed = along.dims(in);
    const Dims axes =
        listed.empty() ? Dims::range(0, starts.size()) : axes_or_all(listed, in[0].rank());
    const Dims steps = in[4] ? known_dims(in[4]) : Dims::filled(starts.size(), 1);
    require(ends.size() == starts.size() && axes.size() == starts.size() &&
                steps.size() == starts.size(),
            "starts, ends, axes and steps differ in length");
    ops::Slice op = ops::Slice::whole(in[0].shape());
    for (int i = 0; i < axes.size(); ++i) {
      narrow(op, axes[i], std::max(starts[i], -in[0].dim(axes[i])), ends[i], steps[i]);
    }
    return emit(op, {in[0]});
  };
}

// What is cropped away is not mirrored, wrapped or repeated.
Value crop_then_pad(Value x, Dims before, Dims after, ops::Pad::Mode mode) {
  const auto take_crops = [](Dims& amounts) {
    Dims crops;
    for (int64_t& amount : amounts) crops.push_back(amount < 0 ? std::exchange(amount, 0) : 0);
    return crops;
  };
  x = pad(x, take_crops(before), take_crops(after));
  return pad(x, before, after, mode);
}

Lowering pad_axes(Call& call) {
  using enum ops::Pad::Mode;
  constexpr std::array kModes = {kConstant, kEdge, kReflect, kWrap};
  const auto mode = kModes[call.choice<size_t>("mode", {"constant", "edge", "reflect", "wrap"})];
  const float value = call.opset() < 11 ? call.real("value", 0) : 0;
  return [=, listed = ListArgument(call, "pads", 1, 11)](In in) {
    need({in[1], in[3]});
    const Value x = in[0];
    const std::vector<int64_t> pads = listed.values(in);
    const Dims axes = axes_or_all(in[3] ? known_dims(in[3]) : Dims(), x.rank());
    require(std::ssize(pads) == 2 * axes.size(), "{} pads for {} axes", pads.size(), axes.size());
    Dims before = Dims::filled(x.rank(), 0);
    Dims after = before;
    for (int i = 0; i < axes.size(); ++i) {
      before[axes[i]] = pads[i];
      after[axes[i]] = pads[axes.size() + i];
    }
    Value fill = value != 0 ? scalar_like(x, value) : Value();
    if (in[2] && in[2].type().elements() > 0) fill = reshape(in[2], {});
    // Only padding with no fill folds into a convolution.
    if (fill && fill.constant() && known_real(fill) == 0) fill = {};
    return mode == kConstant ? pad(x, before, after, mode, fill)
                             : crop_then_pad(x, before, after, mode);
  };
}

Lowering center_crop_pad(Call& call) {
  return [listed = call.dims("axes")](In in) {
    const Dims sizes = known_dims(in[1]);
    const Dims axes = axes_or_all(listed, in[0].rank());
    require(sizes.size() == axes.size(), "{} sizes for {} axes", sizes.size(), axes.size());
    Dims before = Dims::filled(in[0].rank(), 0);
    Dims after = before;
    for (int i = 0; i < axes.size(); ++i) {
      const int64_t growth = checked_add(sizes[i], -in[0].dim(axes[i]));
      before[axes[i]] = growth / 2;
      after[axes[i]] = growth - growth / 2;
    }
    return pad(in[0], before, after);
  };
}

// Moves square blocks of pixels out of the channels or into them. Among the channels, the
// position in the block varies slowest (DCR) or fastest (CRD).
Lowering move_blocks(Call& call, bool to_space) {
  const int64_t b = call.integer("blocksize");
  require(b > 0, "the block size is {}", b);
  const PixelBlocks blocks{b, call.choice<bool>("mode", {"DCR", "CRD"}), true};
  return [=](In in) { return (to_space ? depth_to_space : space_to_depth)(in[0], blocks); };
}

}  // namespace

void add_movement(Operators& table) {
  table.add("CenterCropPad", 2, center_crop_pad);
  table.add("Concat", Arity::kAny, concatenate);
  table.add("DepthToSpace", 1, [](Call& call) { return move_blocks(call, true); });
  table.add("Expand", 2, [](In in) {
    return broadcast(in[0], broadcast_shapes(in[0].shape(), known_dims(in[1])));
  });
  table.add("Flatten", 1, flatten);
  table.add("Identity", 1, [](In in) { return in[0]; });
  table.add("Pad", 4, pad_axes);
  table.add("Reshape", 2, reshape_to);
  table.add("Slice", 5, strided_slice);
  table.add("SpaceToDepth", 1, [](Call& call) { return move_blocks(call, false); });
  table.add("Split", {2, Arity::kAny}, split_into);
  table.add("Squeeze", 2, squeeze_axes);
  table.add("Tile", 2, [](In in) { return tile(in[0], known_dims(in[1])); });
  table.add("Transpose", 1, permute);
  table.add("Unsqueeze", 2, unsqueeze_axes);
}

}  // namespace twite::onnx
