// Convolution and pooling. ONNX puts channels first, and Twite last.
#include "formats/onnx/lower/common.h"
#include "ops/layers/pooling.h"

namespace twite::onnx {
namespace {

// [C, O / groups, size...] as [O, size..., C / groups].
Value scattering_weights(Value weights, int64_t groups) {
  const int64_t channels = weights.dim(0);
  require(groups > 0 && channels % groups == 0, "{} channels do not form {} groups", channels,
          groups);
  const Shape rest = weights.shape().slice(1);
  const Value grouped =
      move_axis(reshape(weights, Shape{groups, channels / groups}.joined(rest)), 1, -1);
  return reshape(grouped, grouped.shape().slice(1).with(0, checked_mul(groups, rest[0])));
}

Lowering conv_transpose(Call& call) {
  ops::TransposedConv op{.window = read_window(call),
                         .padding = read_padding(call),
                         .size = {call.dims("output_shape"), call.dims("output_padding")},
                         .groups = call.integer("group", 1)};
  // An output shape overrides the pads, and leaves an odd pixel at the start unless told otherwise.
  if (!op.size.output.empty() && op.padding.kind != Padding::Kind::kSameUpper) {
    op.padding = Padding::same_lower();
  }
  return [op](In in) {
    ops::TransposedConv conv = op;
    // Some exporters include the batch and the channels.
    if (conv.size.output.size() == in[0].rank()) conv.size.output = conv.size.output.slice(2);
    return to_channels_first(
        emit(conv, {to_channels_last(in[0]), scattering_weights(in[1], conv.groups), in[2]}));
  };
}

// Adds columns back into an image: a transposed convolution that sends each tap to its own place.
Lowering columns_to_image(Call& call) {
  return [window = read_window(call), padding = read_padding(call)](In in) {
    need({in[1], in[2]});
    const Dims image = known_dims(in[1]);
    const Window block{known_dims(in[2]), window.strides, window.dilations};
    const Geometry geometry = resolve(padding, block, image);
    const int64_t taps = geometry.taps();
    const Value columns = reshape(widen(in[0]), Shape{-1, taps}.joined(geometry.output()));
    const Value is_own =
        compare(Relation::kEqual, iota(in.graph, taps, 0, 2), iota(in.graph, taps, 1, 2));
    const Value weights =
        reshape(cast(is_own, columns.dtype()), Shape{1}.joined(block.size).joined({taps}));
    const Value y =
        emit(ops::TransposedConv{block, padding, {image}}, {to_channels_last(columns), weights});
    return cast(reshape(y, Shape{in[0].dim(0), in[0].dim(1) / taps}.joined(image)), in[0].dtype());
  };
}

Lowering pool(const Op& op) {
  return [op](In in) { return to_channels_first(emit(op, {to_channels_last(in[0])})); };
}

// Where in the flattened input the first maximum of each window lies.
Value positions_of_maxima(Value x, Value maxima, const Geometry& geometry, bool column_major) {
  Graph& graph = x.graph();
  const Shape image = x.shape().slice(2);
  const Shape planes = x.shape().slice(0, 2);
  const int64_t area = image.product();
  Value first = pixels_of_maxima(x, maxima, geometry);
  if (column_major) {
    Dims reversed = Dims::range(0, image.size());
    std::reverse(reversed.begin(), reversed.end());
    const Value numbers = transpose(reshape(iota(graph, area), image.picked(reversed)), reversed);
    first = gather(reshape(numbers, {area}), first);
  }
  const Shape each_plane = planes.joined(Dims::filled(image.size(), 1));
  return first + reshape(iota(graph, planes.product(), 0, 1, area), each_plane);
}

Lowering max_pool(Call& call) {
  const ops::MaxPool op{read_window(call), read_padding(call)};
  const bool column_major = call.flag("storage_order");
  if (call.num_outputs() == 1) return pool(op);
  return [=](In in) -> Out {
    const Value y = pool(op)(in).values[0];
    const Geometry geometry = resolve(op.padding, op.window, in[0].shape().slice(2));
    return {y, positions_of_maxima(in[0], y, geometry, column_major)};
  };
}

// (maxima, their positions in the flattened result, its shape if any)
Lowering max_unpool(Call& call) {
  return [window = read_window(call), padding = read_padding(call)](In in) {
    const Shape& pooled = in[0].shape();
    const Transposition natural;
    const Shape shape = in[2] ? known_dims(in[2])
                              : pooled.slice(0, 2).joined(
                                    resolve(padding, window, pooled.slice(2), &natural).output());
    return twite::max_unpool(in[0], in[1], shape);
  };
}

// (x [B, C, L], weights [C, 1, K], bias if any, the samples before x if any)
Lowering causal_conv(Call& call) {
  const int64_t dilation = call.integer("dilation", 1);
  require(dilation > 0, "the dilation is {}", dilation);
  return [=, swishes = call.choice<bool>("activation", {"none", "silu", "swish"})](In in) -> Out {
    const Value x = in[0];
    const Shape history = x.shape().with(2, checked_mul(in[1].dim(2) - 1, dilation));
    const Value all = concat({broadcast(in[3] ? in[3] : scalar_like(x, 0), history), x}, 2);
    const Value present = slice(all, 2, x.dim(2), history[2]);
    if (x.dim(2) == 0) return {x, present};
    const Value y = convolve({.window = {.dilations = {dilation}}, .groups = x.dim(1)}, widen(all),
                             widen(in[1]), in[2] ? widen(in[2]) : Value());
    return {cast(swishes ? unary(Fn::kSwish, y) : y, x.dtype()), present};
  };
}

Lowering average_pool(Call& call) {
  using enum ops::AveragePool::Divisor;
  return pool(ops::AveragePool{read_window(call), read_padding(call),
                               call.flag("count_include_pad") ? kWithPadding : kInside});
}

// The p-norm, given what sums the terms.
Value norm(Value x, int64_t p, const std::function<Value(Value)>& sum) {
  require(p > 0, "p is {}", p);
  const auto power = [](Value base, double exponent) {
    return binary(Fn2::kPow, base, scalar_like(base, exponent));
  };
  const auto order = static_cast<double>(p);
  return cast(power(sum(power(unary(Fn::kAbs, widen(x)), order)), 1 / order), x.dtype());
}

Lowering lp_pool(Call& call) {
  return [p = call.integer("p", 2), window = read_window(call),
          padding = read_padding(call)](In in) {
    return norm(in[0], p, [&](Value terms) {
      const int64_t channels = terms.dim(1);
      const Value ones = broadcast(scalar_like(terms, 1), Shape{channels, 1}.joined(window.size));
      return convolve({window, padding, channels}, terms, ones);
    });
  };
}

Value reduce_pixels(Fold function, Value x) {
  require(x.rank() >= 2, "the input has no channels");
  return to_channels_first(reduce(function, to_channels_last(x), Dims::range(1, x.rank() - 1)));
}

Lowering global_lp_pool(Call& call) {
  return [p = call.integer("p", 2)](In in) {
    return norm(in[0], p, [](Value terms) { return reduce_pixels(Fold::kSum, terms); });
  };
}

}  // namespace

Window read_window(Call& call) {
  const Window window{call.dims("kernel_shape"), call.dims("strides"), call.dims("dilations")};
  if (window.size.size() > kMaxSpatialRank) {
    unsupported("a window of {} axes; supported are 1 to {}", window.size.size(), kMaxSpatialRank);
  }
  return window;
}

Padding read_padding(Call& call) {
  // In the order of Padding::Kind. Some exporters write an empty string for the default.
  const auto kind =
      call.text("auto_pad", "").empty()
          ? Padding::Kind::kExplicit
          : call.choice<Padding::Kind>("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const bool ceil_mode = call.flag("ceil_mode");
  Dims pads = call.dims("pads");
  if (kind != Padding::Kind::kExplicit) return {kind};
  if (pads.empty()) {
    if (!ceil_mode) return Padding::valid();
    pads = Dims::filled(2 * call.dims("kernel_shape").size(), 0);
  }
  return {kind, pads.slice(0, pads.size() / 2), pads.slice(pads.size() / 2), ceil_mode};
}

ops::Conv read_conv(Call& call) {
  return {read_window(call), read_padding(call), call.integer("group", 1)};
}

Geometry geometry_of(const ops::Conv& conv, Value x, Value weights) {
  const Window window{weights.shape().slice(2), conv.window.strides, conv.window.dilations};
  return resolve(conv.padding, window, x.shape().slice(2));
}

Value convolve(const ops::Conv& conv, Value x, Value weights, Value bias) {
  return to_channels_first(emit(conv, {to_channels_last(x), to_channels_last(weights), bias}));
}

void add_windows(Operators& table) {
  table.add("AveragePool", 1, average_pool);
  table.add("CausalConvWithState", {4, 2}, causal_conv);
  table.add("Col2Im", 3, columns_to_image);
  table.add("Conv", 3, [](Call& call) -> Lowering {
    return [conv = read_conv(call)](In in) { return convolve(conv, in[0], in[1], in[2]); };
  });
  table.add("ConvTranspose", 3, conv_transpose);
  table.add("GlobalAveragePool", 1, [](In in) { return reduce_pixels(Fold::kMean, in[0]); });
  table.add("GlobalLpPool", 1, global_lp_pool);
  table.add("GlobalMaxPool", 1, [](In in) { return reduce_pixels(Fold::kMax, in[0]); });
  table.add("LpPool", 1, lp_pool);
  table.add("MaxPool", {1, 2}, max_pool);
  table.add("MaxUnpool", 3, max_unpool);
}

}  // namespace twite::onnx
