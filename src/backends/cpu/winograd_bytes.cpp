// Exact 3x3 convolutions of bytes with 2.25 times fewer multiplies, which are of int16. That pays
// where bytes have no dot product. Weights stay bytes, and each panel is transformed as it is used.
#include "backends/cpu/kernels/winograd_bytes.h"

#include <algorithm>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/packing.h"
#include "base/sizes.h"
#include "twite/ops/conv.h"

namespace twite::cpu {
namespace {

constexpr int64_t kPositions = ByteWinogradKernels::kPositions;
constexpr int64_t kMaxInputs = INT32_MAX / (4 * 9 * 255 * 255);
constexpr int64_t kMinTiles = 36, kBandTiles = 48;  // Among which a panel's transform is shared.

Geometry geometry_of(const Node& node) {
  return node.as<ops::Conv>()->geometry(node.operand(0).shape(), node.operand(1).shape());
}

// Panels as wide as those of `pairs`, which hold bytes.
GemmKernels as_quads(GemmKernels pairs) {
  pairs.word = Word::kQuad;
  for (GemmTile& tile : pairs.tiles) tile.arrange = nullptr;
  return pairs;
}

class ByteWinograd {
 public:
  ByteWinograd(const Node& node, Step& step, Lowering& lowering, Isa isa)
      : transforms_(&kernels<ByteWinogradKernels>(isa)),
        pairs_(&kernels<IntegerGemmKernels>(isa)),
        epilogue_(step, lowering, isa),
        height_(geometry_of(node).height()),
        width_(geometry_of(node).width()),
        images_(node.result().dim(0)),
        inputs_(node.operand(0).dim(-1)),
        outputs_(node.result().dim(-1)),
        operand_(byte_operand(node.operand(0).element())),
        range_(byte_range(node.result().element(), node.as<ops::Conv>()->clamp)),
        padding_(inputs_, static_cast<std::byte>(node.operand(0).element().zero_point())) {
    pack(node, lowering.weights);
    const int64_t down = ceil_div(height_.output, 2), across = ceil_div(width_.output, 2);
    band_ = ceil_div(down, std::max<int64_t>(down * across / kBandTiles, 1));
    if (images_ * ceil_div(down, band_) < 4 * lowering.threads)
      slices_ = std::min<int64_t>(lowering.threads, std::ssize(panels_));
    for (int64_t tile = 0; tile < band_ * across; ++tile) offsets_.push_back(tile * inputs_ * 2);

    // An odd number of cache lines apart, the positions do not crowd into one set.
    const auto spaced = [](int64_t bytes) { return round_up(bytes, 128) + 64; };
    const int64_t row = (pairs_->best_vectors + 1) * pairs_->lanes * 4;
    input_stride_ = spaced(band_ * across * inputs_ * 2);
    weights_stride_ = spaced((kIntegerHeaderRows + inputs_ / 2) * row);
    sums_stride_ = spaced(band_ * across * row);
    step.kernel = "winograd_i16_2x2";
    step.scratch_bytes = checked_size(thread_scratch(), lowering.threads);
  }

  void operator()(const KernelArgs& args) const {
    const int64_t bands = ceil_div(height_.output, 2 * band_), count = std::ssize(panels_);
    args.pool.parallel_for(images_ * bands * slices_, [&](int64_t task, int thread) {
      const int64_t slice = task / bands / images_;
      const int64_t first = slice * count / slices_, last = (slice + 1) * count / slices_;
      run_band(args, task / bands % images_, task % bands * 2 * band_,
               std::span(panels_).subspan(first, last - first),
               args.scratch + thread * thread_scratch());
    });
  }

 private:
  int64_t thread_scratch() const {
    return kPositions * (input_stride_ + weights_stride_ + sums_stride_);
  }

  void pack(const Node& node, WeightCache& cache) {
    const Elements elements{node.operand(0).element(), node.operand(1).element(),
                            node.result().element()};
    const GemmKernels layout = as_quads(*pairs_);
    const Packing quads(layout, elements, 0, outputs_, 9, inputs_, false);
    const Constant& weights = *node.operand(1).constant();
    const Constant* bias = node.operand(2) ? node.operand(2).constant().get() : nullptr;
    const Digest key =
        quads.digest(weights.digest().with(bias ? bias->digest() : Digest{})).with("quads");
    panels_ = quads.panels();
    packed_ = cache.get(key, quads.bytes(), [&](std::byte* packed) {
      const Tensor data = weights.load(), biases = bias ? bias->load() : Tensor();
      const WeightMatrix matrix{data.bytes().data(), 9 * inputs_, 1,
                                static_cast<const std::byte*>(biases.data), 0};
      for (const Packing::Panel& panel : panels_) quads.pack(matrix, panel, packed);
    });
    for (Packing::Panel& panel : panels_) panel.tile = &pairs_->tiles[panel.tile->vectors - 1];
  }

  void run_band(const KernelArgs& args, int64_t image, int64_t top,
                std::span<const Packing::Panel> panels, std::byte* input) const {
    std::byte* const weights = input + kPositions * input_stride_;
    std::byte* const sums = weights + kPositions * weights_stride_;
    const int64_t rows = std::min(2 * band_, height_.output - top);
    const int64_t down = ceil_div(rows, 2), across = ceil_div(width_.output, 2);
    transforms_->input(
        args.input<std::byte>(0) + image * height_.input * width_.input * inputs_, padding_.data(),
        operand_,
        {height_.input, width_.input, inputs_, top - height_.before, -width_.before, down, across},
        {input, input_stride_, inputs_ * 2});

    constexpr ptrdiff_t kOneRun = 0;
    GemmTask gemm{.pixel_offsets = offsets_.data(),
                  .pixels = down * across,
                  .run_offsets = &kOneRun,
                  .runs = 1,
                  .run_words = inputs_ / 2,
                  .kind = GemmOutput::kInt32};
    const int64_t origin = image * height_.output * width_.output;
    for (const Packing::Panel& panel : panels) {
      const std::byte* const quads = packed_.get() + panel.offset;
      const int64_t row = gemm.output_stride = panel.channels * 4;
      transforms_->weights(quads, inputs_ / 4, {weights, weights_stride_, row});
      for (int64_t i = 0; i < kPositions; ++i) {
        std::byte* const pairs = weights + i * weights_stride_;
        if (panel.tile->arrange)
          panel.tile->arrange(pairs + kIntegerHeaderRows * row, 1, gemm.run_words);
        gemm.input = input + i * input_stride_;
        gemm.panel = pairs;
        gemm.output = sums + i * sums_stride_;
        panel.tile->run(gemm);
      }
      transforms_->output({sums, sums_stride_, row}, quads, range_,
                          {height_.output, width_.output, outputs_, top, 0, down, across},
                          args.output<std::byte>() + origin * outputs_ + panel.first);
    }
    const int64_t channel = panels.front().first;
    epilogue_.apply(args,
                    {args.outputs[0], outputs_, origin + top * width_.output, rows * width_.output,
                     channel, panels.back().first + panels.back().channels - channel});
  }

  const ByteWinogradKernels* transforms_;
  const GemmKernels* pairs_;
  Epilogue epilogue_;
  WindowAxis height_, width_;
  int64_t images_, inputs_, outputs_;
  ByteOperand operand_;
  ByteRange range_;
  std::vector<std::byte> padding_;
  std::vector<Packing::Panel> panels_;
  WeightCache::Data packed_;
  int64_t band_, slices_ = 1;  // The rows of tiles in a task, and the tasks that share its panels.
  std::vector<ptrdiff_t> offsets_;
  int64_t input_stride_, weights_stride_, sums_stride_;  // Between positions.
};

bool accepts(const Node& node) {
  const auto* conv = node.as<ops::Conv>();
  if (!conv || conv->groups != 1 || node.operand(0).rank() != 4 ||
      !is_quantized_byte(node.result()))
    return false;
  const auto suits = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const Geometry geometry = geometry_of(node);
  const Value bias = node.operand(2);
  const int64_t inputs = node.operand(0).dim(-1);
  return suits(geometry.height()) && suits(geometry.width()) && inputs % 4 == 0 &&
         inputs <= kMaxInputs && geometry.output_pixels() >= 4 * kMinTiles &&
         std::min(geometry.height().output, geometry.width().output) >= 4 &&
         node.operand(1).constant() && (!bias || bias.constant()) && kConv.accepts(node);
}

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  const GemmKernels& plain = kernels<IntegerGemmKernels>(isa);
  if (plain.word != Word::kPair || node.operand(0).dim(-1) < 4 * plain.lanes ||
      node.result().dim(-1) % plain.lanes != 0) {
    return kConv.configure(node, lowering, isa);
  }
  Step step = step_of(node, "");
  step.run = ByteWinograd(node, step, lowering, isa);
  return step;
}

}  // namespace

const Operator kByteWinograd{accepts, configure};

}  // namespace twite::cpu
