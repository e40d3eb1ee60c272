// Gives convolutions less to do, or a shape that fills vectors.
#include <algorithm>

#include "passes/geometry.h"
#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

// A convolution of floats in one group, with constant weights.
template <class T>
bool is_plain(const Node& node) {
  const auto& operands = node.operands();
  return node.as<T>() && node.as<T>()->groups == 1 && is_f32(node.result()) &&
         node.operand(0).type().elements() > 0 && node.result().type().elements() > 0 &&
         std::all_of(operands.begin(), operands.end(), is_f32) && operands[1].constant() &&
         (operands.size() < 3 || operands[2].constant());
}

bool is_pointwise(const Node& node) {
  return is_plain<Conv>(node) && has_single_taps(geometry_of<Conv>(node)) &&
         pixels(node.result()) == pixels(node.operand(0));
}

// A resize of spatial axes to at least twice the pixels.
bool upsamples(const Node& node) {
  const auto* op = node.as<Resize>();
  const auto is_spatial = [&](const Resize::Axis& axis) {
    return axis.axis > 0 && axis.axis + 1 < node.result().rank();
  };
  return op && std::all_of(op->axes.begin(), op->axes.end(), is_spatial) &&
         pixels(node.result()) >= 2 * pixels(node.operand(0));
}

// Resizing a value costs about as much as 16 multiply-adds.
bool is_cheaper_first(int64_t inputs, int64_t outputs) { return inputs >= 16 || outputs <= inputs; }

// The weights of a resize add up to one, so it keeps the bias as it is.
Value conv_before_resize(Match& m, const Node& resize) {
  const Value x = resize.operand(0);
  if (!is_cheaper_first(x.dim(-1), m.root().dim(-1))) return m.decline("it adds too many channels");
  const bool picks = resize.as<Resize>()->mode == Resize::Mode::kNearest;
  const Clamp limits = m.op<Conv>().clamp;
  const Value small =
      emit(Conv{.clamp = picks ? limits : Clamp()}, {x, m.node().operand(1), m.node().operand(2)});
  const Value large = emit(resize.op(), {small});
  return picks || limits == Clamp() ? large : clamp(large, limits);
}

// The upsampled part of a concatenation gets a convolution of its own, at its small size.
Value split_conv(Match& m, const Node& joined) {
  const Value weights = m.node().operand(1);
  if (joined.as<Concat>()->axis != weights.rank() - 1) return m.decline("it joins pixels");
  std::vector<Value> parts = joined.operands();
  int64_t first = 0;
  for (auto part = parts.begin(); part != parts.end(); first += part++->dim(-1)) {
    const int64_t count = part->dim(-1), rest = weights.dim(-1) - count;
    if (!made_by<Resize>(*part) || !upsamples(*part->producer()) || count < 16 || rest == 0)
      continue;
    const Node& resize = *part->producer();
    Value term = emit(Conv{}, {resize.operand(0), slice(weights, -1, first, count)});
    if (pixels(term) > term.dim(0)) term = emit(resize.op(), {term});
    parts.erase(part);
    const Value others =
        concat({slice(weights, -1, 0, first), slice(weights, -1, first + count, rest - first)}, -1);
    const Value sum = emit(Conv{}, {concat(parts, -1), others, m.node().operand(2)});
    return emit(Binary{Binary::Function::kAdd, m.op<Conv>().clamp}, {sum, term});
  }
  return m.decline("no wide part is upsampled");
}

// Squeeze-and-excite: a large picture has far more values to scale than the weights do.
Value scale_weights(Match& m, Value x, Value scale) {
  const int64_t inputs = x.dim(-1), outputs = m.root().dim(-1);
  if (scale.type().elements() != inputs || scale.rank() == 0 || scale.dim(-1) != inputs ||
      x.shape() != m.node().operand(0).shape()) {
    return m.decline("the scale is not per channel");
  }
  if (pixels(x) < 8 * outputs) return m.decline("the picture is small");
  const Value weights = transpose(reshape(m.node().operand(1), {outputs, inputs}), {1, 0});
  return emit(MatMul{.clamp = m.op<Conv>().clamp},
              {x, weights * reshape(scale, {inputs, 1}), m.node().operand(2)});
}

// Windows that tile the output are the channels of a pointwise convolution, then dealt out.
Value taps_to_channels(Match& m) {
  const Geometry geometry = geometry_of<TransposedConv>(m.node());
  const Value x = m.node().operand(0), weights = m.node().operand(1);
  const int64_t taps = geometry.taps(), outputs = weights.dim(0), inputs = x.dim(-1);
  for (const WindowAxis& axis : geometry.axes) {
    if (axis.extent() != axis.size || axis.size != axis.stride || axis.before != 0 ||
        axis.output != axis.input * axis.stride) {
      return m.decline("the windows do not tile the output");
    }
  }
  if (outputs >= 16 || geometry.rank > 2) return m.decline("each tap fills a vector");
  const Value by_tap =
      reshape(transpose(reshape(weights, {outputs, taps, inputs}), {1, 0, 2}),
              Shape::filled(x.rank(), 1).with(0, taps * outputs).with(x.rank() - 1, inputs));
  Value bias = m.node().operand(2);
  if (bias) bias = reshape(broadcast(bias, {taps, outputs}), {-1});
  const Value y = emit(Conv{.clamp = m.op<TransposedConv>().clamp}, {x, by_tap, bias});
  const Value tiles = reshape(
      y, {-1, geometry.width().input, geometry.height().size, geometry.width().size * outputs});
  return reshape(transpose(tiles, {0, 2, 1, 3}), m.root().shape());
}

// With few channels, neighbouring pixels become the channels of one wider window.
Value pixels_to_channels(Match& m) {
  const Geometry geometry = geometry_of<Conv>(m.node());
  const WindowAxis& width = geometry.width();
  const int64_t outputs = m.root().dim(-1);
  if (outputs > 8 || width.dilation > 1 || width.output < 32 || width.stride >= width.size)
    return {};
  // Up to 8 channels take one vector, and up to 16 one or two.
  const auto cost = [&](int64_t n) {
    return static_cast<double>(width.size + (n - 1) * width.stride) / static_cast<double>(n) *
           (n * outputs > 8 ? 1.5 : 1);
  };
  const int64_t n = cost(16 / outputs) < cost(8 / outputs) ? 16 / outputs : 8 / outputs;
  if (cost(n) > 0.8 * cost(1)) return m.decline("neighbouring windows share too little");

  const int rank = m.root().rank(), axis = rank - 2, last = geometry.rank - 1;
  const Dims none = Dims::filled(rank, 0);
  std::vector<Value> shifted;
  for (int64_t i = 0; i < n; ++i) {
    shifted.push_back(pad(m.node().operand(1), none.with(axis, i * width.stride),
                          none.with(axis, (n - 1 - i) * width.stride)));
  }
  Value bias = m.node().operand(2);
  if (bias) bias = reshape(broadcast(bias, {n, outputs}), {-1});

  const int64_t padded = (width.output + n - 1) / n * n;
  Conv op = m.op<Conv>();
  if (op.padding.ceil_mode) return m.decline("the last window may overhang");
  op.window.size = {};
  if (op.window.strides.empty()) op.window.strides = Dims::filled(geometry.rank, 1);
  op.window.strides[last] *= n;
  op.padding = geometry.padding();
  op.padding.after[last] += (padded - width.output) * width.stride;
  const Value y = emit(op, {m.node().operand(0), concat(shifted, 0), bias});
  return slice(reshape(y, m.root().shape().with(axis, padded)), axis, 0, width.output);
}

}  // namespace

Rules convolution_rules() {
  const Pattern x, scale;
  const Pattern resized = Pattern::node(upsamples), joined = op<Concat>();
  return {
      rule("conv-before-resize", Pattern::node(is_pointwise, {resized}),
           [=](Match& m) { return conv_before_resize(m, *m[resized].producer()); }),
      rule("split-conv", Pattern::node(is_pointwise, {joined}),
           [=](Match& m) { return split_conv(m, *m[joined].producer()); }),
      rule("scale-weights", Pattern::node(is_pointwise, {x * scale}),
           [=](Match& m) { return m[x].rank() ? scale_weights(m, m[x], m[scale]) : Value(); }),
      rule("taps-to-channels", Pattern::node(is_plain<TransposedConv>), taps_to_channels),
      rule("pixels-to-channels", Pattern::node(is_plain<Conv>), pixels_to_channels),
  };
}

}  // namespace twite::passes
