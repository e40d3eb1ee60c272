// Float 3x3 convolutions with a quarter to a half of the multiplies.
#include "backends/cpu/kernels/winograd.h"

#include <algorithm>
#include <tuple>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/packing.h"
#include "base/buffer.h"
#include "base/sizes.h"
#include "twite/ops/conv.h"

namespace twite::cpu {
namespace {

Geometry geometry_of(const Node& node) {
  return node.as<ops::Conv>()->geometry(node.operand(0).shape(), node.operand(1).shape());
}

// The cheapest tile, or 0 for a plain convolution. Costs are in multiply-adds: fetching a weight
// takes about 12, and transforming a value, in or out, about 10.
int best_tile(const Node& node) {
  const Geometry geometry = geometry_of(node);
  const double inputs = node.operand(0).dim(-1), outputs = node.result().dim(-1);
  int best = 0;
  double least = 0.9 * 9 * (geometry.output_pixels() + 12) * inputs * outputs;
  for (const int tile : {2, 4}) {
    const double tiles =
        ceil_div(geometry.height().output, tile) * ceil_div(geometry.width().output, tile);
    const double cost = (tile + 2) * (tile + 2) *
                        ((tiles + 12) * inputs * outputs + 10 * tiles * (inputs + outputs));
    if (cost < least) std::tie(best, least) = std::pair(tile, cost);
  }
  return best;
}

bool accepts(const Node& node) {
  const auto* conv = node.as<ops::Conv>();
  if (!conv || conv->groups != 1 || node.operand(0).rank() != 4 ||
      node.result().dtype() != DType::kF32)
    return false;
  for (const Value operand : node.operands()) {
    if (operand.dtype() != DType::kF32 || (operand != node.operand(0) && !operand.constant()))
      return false;
  }
  const auto suits = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const Geometry geometry = geometry_of(node);
  return suits(geometry.height()) && suits(geometry.width()) && node.operand(0).dim(-1) >= 16 &&
         best_tile(node) != 0;
}

class Winograd {
 public:
  Winograd(const Node& node, Lowering& lowering, Isa isa, Epilogue epilogue)
      : transforms_(kernels<WinogradKernels>(isa).by_tile[best_tile(node) == 4]),
        lanes_(kernels<FloatGemmKernels>(isa).lanes),
        height_(geometry_of(node).height()),
        width_(geometry_of(node).width()),
        images_(node.result().dim(0)),
        inputs_(node.operand(0).dim(-1)),
        outputs_(node.result().dim(-1)),
        limits_(float_range(node.as<ops::Conv>()->clamp)),
        epilogue_(std::move(epilogue)),
        zeros_(inputs_) {
    const Packing plain(kernels<FloatGemmKernels>(isa), {DType::kF32, DType::kF32, DType::kF32}, 0,
                        outputs_, 9, inputs_, false);
    panels_ = plain.panels();
    pack(node, plain, lowering.weights);

    // All the weights are read for each block, so it takes more tiles than the cache would like.
    int64_t blocks = ceil_div(tiles(), std::clamp<int64_t>(inputs_ / 2, 18, 56));
    if (images_ * blocks < 4 * lowering.threads) {
      if (outputs_ > tiles()) {
        slices_ = std::min<int64_t>(lowering.threads, std::ssize(panels_));
      } else {
        blocks = round_up(blocks, lowering.threads);
      }
    }
    block_ = ceil_div(tiles(), blocks);
    const int64_t stride = round_up(inputs_, lanes_);
    for (int64_t tile = 0; tile < block_; ++tile) offsets_.push_back(tile * stride * 4);
    // An odd number of cache lines apart, the positions do not crowd into one set.
    input_ = {nullptr, round_up(block_ * stride, 32) + 16, stride};
    sums_ = {nullptr, round_up(block_ * kMaxVectors * lanes_, 32) + 16};
  }

  std::string name() const {
    return formatted("winograd_{}x{}", transforms_.tile, transforms_.tile);
  }
  int64_t thread_scratch() const {
    return positions() * (input_.position_stride + sums_.position_stride) * 4;
  }

  void operator()(const KernelArgs& args) const {
    const int64_t blocks = ceil_div(tiles(), block_);
    args.pool.parallel_for(slices_ * images_ * blocks, [&](int64_t task, int thread) {
      const int64_t slice = task / blocks / images_, count = std::ssize(panels_);
      const int64_t first = slice * count / slices_, last = (slice + 1) * count / slices_;
      run_block(args, task / blocks % images_, task % blocks * block_,
                std::span(panels_).subspan(first, last - first),
                reinterpret_cast<float*>(args.scratch + thread * thread_scratch()));
    });
  }

 private:
  static constexpr int64_t kMaxVectors = std::size(GemmKernels{}.tiles);

  int64_t positions() const { return (transforms_.tile + 2) * (transforms_.tile + 2); }
  int64_t tiles_across() const { return ceil_div(width_.output, transforms_.tile); }
  int64_t tiles() const { return ceil_div(height_.output, transforms_.tile) * tiles_across(); }
  // For each output channel: the bias, then a panel with no bias for each position.
  int64_t floats_per_channel() const { return 1 + positions() * (1 + inputs_); }

  void pack(const Node& node, const Packing& plain, WeightCache& cache) {
    const Constant& weights = *node.operand(1).constant();
    const Constant* bias = node.operand(2) ? node.operand(2).constant().get() : nullptr;
    const Digest key =
        plain.digest(weights.digest().with(bias ? bias->digest() : Digest{})).with(name());
    packed_ = cache.get(
        key, checked_size(round_up(outputs_, lanes_) * floats_per_channel() * 4),
        [&](std::byte* packed) {
          const Tensor data = weights.load(), biases = bias ? bias->load() : Tensor();
          const WeightMatrix matrix{data.bytes().data(), 9 * inputs_, 1,
                                    static_cast<const std::byte*>(biases.data), 0};
          const Buffer buffer(checked_size((1 + 9 * inputs_) * kMaxVectors * lanes_ * 4));
          const auto* const rows = reinterpret_cast<const float*>(buffer.data());
          for (Packing::Panel panel : panels_) {
            panel.offset = 0;
            plain.pack(matrix, panel, buffer.data());
            const int64_t width = panel.tile->vectors * lanes_, stride = (1 + inputs_) * width;
            float* const to = std::copy_n(
                rows, width, reinterpret_cast<float*>(packed) + panel.first * floats_per_channel());
            for (int64_t i = 0; i < positions(); ++i) std::fill_n(to + i * stride, width, 0.0F);
            transforms_.weights(rows + width, inputs_, {to + width, stride, width});
          }
        });
  }

  void run_block(const KernelArgs& args, int64_t image, int64_t first,
                 std::span<const Packing::Panel> panels, float* scratch) const {
    const int64_t count = std::min(block_, tiles() - first), across = tiles_across();
    Transformed input = input_, sums = sums_;
    input.data = scratch;
    sums.data = scratch + positions() * input.position_stride;
    transforms_.input(args.input<float>(0) + image * height_.input * width_.input * inputs_,
                      zeros_.data(), height_.before, width_.before,
                      {height_.input, width_.input, inputs_, across, first, count}, input);

    constexpr ptrdiff_t kOneRun = 0;
    GemmTask gemm{.pixel_offsets = offsets_.data(),
                  .pixels = count,
                  .run_offsets = &kOneRun,
                  .runs = 1,
                  .run_words = inputs_,
                  .float_range = float_range({})};
    const int64_t origin = image * height_.output * width_.output;
    for (const Packing::Panel& panel : panels) {
      const int64_t width = sums.tile_stride = panel.tile->vectors * lanes_;
      const float* const bias =
          reinterpret_cast<const float*>(packed_.get()) + panel.first * floats_per_channel();
      gemm.output_stride = width * 4;
      gemm.channels = width;
      for (int64_t i = 0; i < positions(); ++i) {
        gemm.input = reinterpret_cast<const std::byte*>(input.data + i * input.position_stride);
        gemm.panel = reinterpret_cast<const std::byte*>(bias + (1 + i * (1 + inputs_)) * width);
        gemm.output = reinterpret_cast<std::byte*>(sums.data + i * sums.position_stride);
        panel.tile->run(gemm);
      }
      transforms_.output(sums, bias, limits_, panel.channels,
                         {height_.output, width_.output, outputs_, across, first, count},
                         args.output<float>() + origin * outputs_ + panel.first);
    }

    const int64_t tile = transforms_.tile, channel = panels.front().first;
    const int64_t channels = panels.back().first + panels.back().channels - channel;
    for (int64_t y = first / across * tile;
         y < std::min(height_.output, ceil_div(first + count, across) * tile); ++y) {
      const int64_t row_start = y / tile * across;
      const int64_t begin = std::max<int64_t>(first - row_start, 0) * tile;
      const int64_t end = std::min((first + count - row_start) * tile, width_.output);
      epilogue_.apply(args, {args.outputs[0], outputs_, origin + y * width_.output + begin,
                             end - begin, channel, channels});
    }
  }

  WinogradKernels::Transforms transforms_;
  int64_t lanes_;
  WindowAxis height_, width_;
  int64_t images_, inputs_, outputs_;
  FloatRange limits_;
  Epilogue epilogue_;
  std::vector<float> zeros_;
  std::vector<Packing::Panel> panels_;
  WeightCache::Data packed_;
  int64_t block_, slices_ = 1;  // The tiles of a task, and the tasks that share their panels.
  std::vector<ptrdiff_t> offsets_;
  Transformed input_, sums_;
};

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  Step step{.nodes = {&node}, .inputs = {node.operand(0)}, .outputs = node.results()};
  Winograd winograd(node, lowering, isa, Epilogue(step, lowering, isa));
  step.kernel = winograd.name();
  step.scratch_bytes = checked_size(winograd.thread_scratch(), lowering.threads);
  step.run = std::move(winograd);
  return step;
}

}  // namespace

const Operator kWinograd{accepts, configure};

}  // namespace twite::cpu
