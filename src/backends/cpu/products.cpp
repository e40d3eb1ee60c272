// Convolutions and matrix products as steps.
#include <cstring>
#include <numeric>

#include "backends/cpu/bias.h"
#include "backends/cpu/convolution.h"
#include "backends/cpu/strided.h"
#include "base/sizes.h"
#include "ops/integer_forms.h"
#include "twite/ops/conv.h"
#include "twite/ops/matmul.h"

namespace twite::cpu {
namespace {

// A convolution, and where its weights are in the node's second operand.
struct Part {
  ConvolutionShape shape;
  int64_t sets = 1;
  bool depth_first = false;     // Each matrix is [depth, channels].
  std::vector<int64_t> taps;    // The taps of each channel that it uses, if not all.
  int64_t offset = 0, gap = 0;  // Elements before the first row of weights, and after each.
};

bool has_constant_weights(const Node& node) {
  return node.operand(1).constant() && (!node.operand(2) || node.operand(2).constant());
}

bool has_supported_numbers(const Node& node, const Clamp& clamp) {
  const Value input = node.operand(0), weights = node.operand(1), bias = node.operand(2);
  const Element& output = node.result().element();
  if (input.type().elements() == 0 || weights.type().elements() == 0) return false;
  if (input.dtype() == DType::kF32) {
    return weights.dtype() == DType::kF32 && output.dtype() == DType::kF32 &&
           (!bias || bias.dtype() == DType::kF32);
  }
  if (input.dtype() == DType::kI16) {
    return is_byte(weights.dtype()) && has_constant_weights(node) && !input.element().per_axis() &&
           input.element().zero_point() == 0 && output.dtype() == DType::kI16 &&
           output.is_quantized() && !output.per_axis() && (!bias || is_integer(bias.dtype())) &&
           sums_fit_int32(node);
  }
  if (!is_byte(input.dtype()) || !is_byte(weights.dtype()) || input.element().per_axis())
    return false;
  if ((bias && bias.dtype() != DType::kI32) || !sums_fit_int32(node)) return false;
  if (output.is_quantized()) return is_byte(output.dtype()) && !output.per_axis();
  return output.dtype() == DType::kF32 || (output.dtype() == DType::kI32 && clamp == Clamp{});
}

// Staging writes out the padding, which a file can make as large as it likes.
bool has_modest_padding(const Geometry& geometry) {
  double padded = 1;
  for (const WindowAxis& axis : geometry.axes) {
    padded *= static_cast<double>(axis.input + std::abs(axis.before) + std::abs(axis.after) +
                                  axis.extent());
  }
  return padded <= 64.0 * static_cast<double>(geometry.input_pixels()) + (1 << 16);
}

// Packs the panels of all the part's matrices; for_each(count, body) decides on which threads.
template <class ForEach>
void pack(const Convolution& convolution, const Part& part, int64_t element_size,
          const void* weights, const void* bias, std::byte* packed, ForEach for_each) {
  const ConvolutionShape& shape = convolution.shape();
  const Packing& packing = convolution.packing();
  const int64_t depth = shape.taps() * shape.inputs, panels = std::ssize(packing.panels());
  const bool depth_first = part.depth_first;
  const int64_t pitch = (depth_first ? shape.outputs : depth) + part.gap;
  const int64_t matrix_size = pitch * (depth_first ? depth : shape.outputs);
  for_each(part.sets * shape.groups * panels, [&](int64_t task, int /*thread*/) {
    const int64_t index = task / panels, channel = index % shape.groups * shape.outputs;
    const WeightMatrix matrix{
        static_cast<const std::byte*>(weights) + (part.offset + index * matrix_size) * element_size,
        depth_first ? 1 : pitch, depth_first ? pitch : 1,
        bias ? static_cast<const std::byte*>(bias) + channel * 4 : nullptr, channel};
    packing.pack(matrix, packing.panels()[task % panels], packed + index * packing.bytes());
  });
  for (int64_t i = 0; i < part.sets * shape.groups; ++i)
    packing.finish(packed + i * packing.bytes());
}

constexpr auto kInTurn = [](int64_t count, const auto& body) {
  for (int64_t i = 0; i < count; ++i) body(i, 0);
};

// Weights [O, taps..., I] as [O, the given taps, I].
Tensor select_taps(const Tensor& weights, const std::vector<int64_t>& taps) {
  const Shape& shape = weights.shape();
  Tensor selected(Type{weights.dtype(), {shape[0], std::ssize(taps), shape.back()}});
  const size_t tap_bytes = shape.back() * size_of(weights.dtype());
  const size_t channel_bytes = weights.bytes().size() / shape[0];
  std::byte* to = selected.bytes().data();
  for (const std::byte* channel = weights.bytes().data();
       channel != std::to_address(weights.bytes().end()); channel += channel_bytes) {
    for (const int64_t tap : taps) to = std::copy_n(channel + tap * tap_bytes, tap_bytes, to);
  }
  return selected;
}

WeightCache::Data pack_constants(const Node& node, const Part& part, const Convolution& convolution,
                                 WeightCache& cache) {
  const Constant& weights = *node.operand(1).constant();
  const Constant* bias = node.operand(2) ? node.operand(2).constant().get() : nullptr;
  const Digest contents = weights.digest()
                              .with(bias ? bias->digest() : Digest{})
                              .with(part.shape.groups)
                              .with(part.depth_first)
                              .with(std::as_bytes(std::span(part.taps)));
  const size_t bytes = checked_size(convolution.packing().bytes(), part.sets * part.shape.groups);
  return cache.get(convolution.packing().digest(contents), bytes, [&](std::byte* packed) {
    const Tensor data = part.taps.empty() ? weights.load() : select_taps(weights.load(), part.taps);
    const Tensor biases = load_bias(bias);
    pack(convolution, part, size_of(data.dtype()), data.data, biases.data, packed, kInTurn);
  });
}

// Makes the step use the caller's strided memory wherever the kernels can follow its strides.
void take_strides(Step& step, const Lowering& lowering, Part& part, bool may_store) {
  const Node& node = *step.nodes.front();
  ConvolutionShape& shape = part.shape;
  const Value x = step.inputs[0] = node.operand(0);  // An earlier part may have replaced it.
  const auto& [depth, height, width] = shape.axes;
  const Shape image = {depth.input, height.input, width.input, x.dim(-1)};
  const ops::StridedSource input =
      read_rows(step, 0, Shape{x.type().elements() / image.product()}.joined(image));
  shape.input_offset = input.offset;
  std::copy_n(input.strides.begin(), 4, shape.input_strides.begin());
  if (node.as<ops::MatMul>() && !has_constant_weights(node)) {
    const int64_t row = node.operand(1).dim(-1);
    const ops::StridedSource weights =
        read_rows(step, 1, {node.operand(1).type().elements() / row, row});
    part.offset = weights.offset;
    part.gap = weights.strides[0] - row;
  }
  shape.output_pitch = shape.groups * shape.outputs;
  if (!may_store) return;
  const ops::StridedSource output = write_rows(step, lowering, shape.output_pitch);
  shape.output_offset = output.offset;
  shape.output_pitch = output.strides[0];
}

// Rounding weights is too slow to do on every run, and f16 cannot hold every constant.
DType float_factors(const Node& node, const Lowering& lowering) {
  if (node.operand(0).dtype() != DType::kF32 || !has_constant_weights(node)) return DType::kF32;
  if (lowering.float_factors != DType::kF16) return lowering.float_factors;
  const Tensor weights = node.operand(1).constant()->load();
  float largest = 0;
  for (const float weight : weights.as<float>()) largest = std::max(largest, std::abs(weight));
  // Below 2^-14, an f16 starts to lose bits.
  return largest >= 0x1p-9f && largest <= 65504 ? DType::kF16 : DType::kF32;
}

// Several parts interleave their pixels, and must have constant weights.
Step make_step(const Node& node, std::vector<Part> parts, const Clamp& clamp, Lowering& lowering,
               Isa isa) {
  const bool constant = has_constant_weights(node);
  const Elements elements{node.operand(0).element(), node.operand(1).element(),
                          node.result().element(), float_factors(node, lowering)};
  Step step{.nodes = {&node}, .inputs = node.operands(), .outputs = node.results()};
  if (constant) step.inputs.resize(1);
  const bool dequantizes =
      is_byte(elements.input.dtype()) && elements.output.dtype() == DType::kF32;
  Epilogue epilogue(step, lowering, isa, dequantizes ? clamp : Clamp{});

  const bool has_tail = elements.input.dtype() == DType::kF32 && parts.size() == 1;
  const Clamp limits = has_tail ? epilogue.hand_over(clamp) : clamp;

  for (Part& part : parts) {
    // An epilogue takes the output to be dense.
    take_strides(step, lowering, part, parts.size() == 1 && step.nodes.size() == 1 && !dequantizes);
  }
  const bool is_dense =
      step.inputs[0] == node.operand(0) && !step.nodes.back()->as<ops::StridedStore>();

  std::vector<std::pair<Convolution, WeightCache::Data>> packed;
  for (const Part& part : parts) {
    Convolution convolution(part.shape, elements, limits, isa, lowering.threads);
    step.kernel = convolution.name();
    step.scratch_bytes = std::max(step.scratch_bytes, convolution.scratch_bytes());
    WeightCache::Data weights =
        constant ? pack_constants(node, part, convolution, lowering.weights) : nullptr;
    packed.emplace_back(std::move(convolution), std::move(weights));
  }

  if (!constant) {
    const Part& part = parts.front();
    const size_t bytes =
        checked_size(packed.front().first.packing().bytes(), part.sets * part.shape.groups);
    step.run = [convolution = std::move(packed.front().first), epilogue = std::move(epilogue),
                offset = step.scratch_bytes, part, size = size_of(elements.weights.dtype()),
                has_bias = static_cast<bool>(node.operand(2)),
                parallel = bytes >= 32 << 10](const KernelArgs& args) {
      pack(convolution, part, size, args.inputs[1], has_bias ? args.inputs[2] : nullptr,
           args.scratch + offset, [&](int64_t count, const auto& body) {
             parallel ? args.pool.parallel_for(count, body) : kInTurn(count, body);
           });
      convolution.run(args, args.scratch + offset, &epilogue);
    };
    step.scratch_bytes += bytes;
    return step;
  }
  if (is_dense && node.as<ops::Conv>() && node.result().rank() == 4 && node.result().dim(0) == 1) {
    const Convolution& whole = packed.front().first;
    step.rows = {[part = packed.front(), epilogue, width = node.result().dim(2)](
                     const KernelArgs& args, const RowRange& rows) {
                   part.first.run_pixels(args, part.second.get(), &epilogue, rows.first * width,
                                         rows.last * width);
                 },
                 parts.front().shape.axes[1], whole.thread_scratch_bytes(),
                 whole.shape().groups * whole.packing().bytes()};
  }
  const int64_t channels = node.result().shape().back(),
                pixels = node.result().type().elements() / channels;
  step.run = [packed = std::move(packed), epilogue = std::move(epilogue), channels,
              pixels](const KernelArgs& args) {
    const bool whole = packed.size() == 1;
    for (const auto& [convolution, weights] : packed)
      convolution.run(args, weights.get(), whole ? &epilogue : nullptr);
    if (whole) return;
    const int64_t chunk = ceil_div(1 << 15, channels);
    args.pool.parallel_for(ceil_div(pixels, chunk), [&](int64_t task, int /*thread*/) {
      epilogue.apply(args, {args.outputs[0], channels, task * chunk,
                            std::min(chunk, pixels - task * chunk), 0, channels});
    });
  };
  return step;
}

template <class Op>
Geometry geometry_of(const Node& node) {
  return node.as<Op>()->geometry(node.operand(0).shape(), node.operand(1).shape());
}

template <class Op>
bool accepts_convolution(const Node& node) {
  return node.as<Op>() && has_supported_numbers(node, node.as<Op>()->clamp) &&
         has_modest_padding(geometry_of<Op>(node));
}

template <class Op>
ConvolutionShape shape_of(const Node& node) {
  const Geometry geometry = geometry_of<Op>(node);
  const int64_t groups = node.as<Op>()->groups, row = geometry.width().output;
  return {.axes = geometry.axes,
          .images = node.operand(0).dim(0),
          .groups = groups,
          .inputs = node.operand(1).dim(-1),
          .outputs = node.operand(1).dim(0) / groups,
          .output_strides = {geometry.output_pixels(), geometry.height().output * row, row, 1},
          .is_rectified = is_rectified(node.operand(0))};
}

Step configure_conv(const Node& node, Lowering& lowering, Isa isa) {
  return make_step(node, {{shape_of<ops::Conv>(node)}}, node.as<ops::Conv>()->clamp, lowering, isa);
}

// A transposed convolution's outputs phase, phase + stride, ... are a plain convolution with some
// of its taps, reversed. Narrows `part` to them along one axis.
Part phase_of(Part part, int index, int64_t phase) {
  const WindowAxis whole = part.shape.axes[index];
  std::vector<int64_t> own, taps;
  for (int64_t tap = whole.size - 1; tap >= 0; --tap) {
    if ((phase + whole.before - tap * whole.dilation) % whole.stride == 0) own.push_back(tap);
  }
  for (const int64_t outer : part.taps) {
    for (const int64_t tap : own) taps.push_back(outer * whole.size + tap);
  }
  part.taps = std::move(taps);
  part.shape.axes[index] = {
      .input = whole.input,
      .output = ceil_div(whole.output - phase, whole.stride),
      .size = std::ssize(own),
      .dilation = whole.dilation,
      .before = (own.front() * whole.dilation - whole.before - phase) / whole.stride};
  part.shape.output_origin += phase * part.shape.output_strides[index + 1];
  part.shape.output_strides[index + 1] *= whole.stride;
  return part;
}

bool accepts_transposed_conv(const Node& node) {
  if (!accepts_convolution<ops::TransposedConv>(node) || !has_constant_weights(node)) return false;
  const auto axes = geometry_of<ops::TransposedConv>(node).axes;
  return std::all_of(axes.begin(), axes.end(), [](const WindowAxis& axis) {
    return axis.size >= axis.stride &&
           std::gcd(axis.stride, axis.dilation) == 1;  // No phase lacks taps.
  });
}

Step configure_transposed_conv(const Node& node, Lowering& lowering, Isa isa) {
  std::vector<Part> parts = {{.shape = shape_of<ops::TransposedConv>(node), .taps = {0}}};
  for (int index = 0; index < kMaxSpatialRank; ++index) {
    std::vector<Part> phases;
    for (const Part& part : parts) {
      const WindowAxis& axis = part.shape.axes[index];
      for (int64_t phase = 0; phase < std::min(axis.stride, axis.output); ++phase)
        phases.push_back(phase_of(part, index, phase));
    }
    parts = std::move(phases);
  }
  return make_step(node, std::move(parts), node.as<ops::TransposedConv>()->clamp, lowering, isa);
}

bool accepts_matmul(const Node& node) {
  const auto* op = node.as<ops::MatMul>();
  return op && has_supported_numbers(node, op->clamp);
}

Step configure_matmul(const Node& node, Lowering& lowering, Isa isa) {
  const auto& op = *node.as<ops::MatMul>();
  const auto batch_of = [](Value value) { return value.shape().slice(0, value.rank() - 2); };
  const Shape a = batch_of(node.operand(0)), b = batch_of(node.operand(1)),
              batch = batch_of(node.result());
  const int64_t rows = node.result().dim(-2);
  Part part{.shape = {.axes = {WindowAxis{}, WindowAxis{}, WindowAxis{rows, rows}},
                      .images = batch.product(),
                      .inputs = node.operand(0).dim(-1),
                      .outputs = node.result().dim(-1),
                      .output_strides = {rows, rows, rows, 1},
                      .is_rectified = is_rectified(node.operand(0))},
            .sets = b.product(),
            .depth_first = !op.transpose_b};
  const Dims a_strides = broadcast_strides(a, batch), b_strides = broadcast_strides(b, batch),
             strides = strides_of(batch);
  for (int64_t image = 0; part.sets > 1 && image < part.shape.images; ++image) {
    auto& source = part.shape.sources.emplace_back();
    for (int axis = 0; axis < batch.size(); ++axis) {
      const int64_t index = image / strides[axis] % batch[axis];
      source.input += index * a_strides[axis];
      source.weights += index * b_strides[axis];
    }
  }
  return make_step(node, {part}, op.clamp, lowering, isa);
}

}  // namespace

const Operator kConv{accepts_convolution<ops::Conv>, configure_conv};
const Operator kTransposedConv{accepts_transposed_conv, configure_transposed_conv};
const Operator kMatMul{accepts_matmul, configure_matmul};

}  // namespace twite::cpu
