// Large float products with constant weights, on the kernels that pair their terms.
#include "backends/cpu/kernels/paired.h"

#include "backends/cpu/epilogue.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/sparse_input.h"
#include "base/buffer.h"
#include "base/sizes.h"
#include "twite/ops/conv.h"
#include "twite/ops/matmul.h"

namespace twite::cpu {
namespace {

// Below these, scaling the input and finishing the tiles cost more than the pairs save.
constexpr int64_t kMinRows = 64, kMinDepth = 256, kMinChannels = 256;

// In pictures this large, neighbours share so many of a ReLU's zeros that skipping them saves more.
constexpr int64_t kMinSkippingRows = 1024;

// Depth goes in chunks, so that a panel stays in the first cache and the input in the second.
constexpr int64_t kMaxChunk = 384, kMaxBlockRows = 160;
constexpr int64_t kEpilogueChannels = 64;

bool is_pointwise(const Node& node) {
  const auto* op = node.as<ops::Conv>();
  if (!op || op->groups != 1) return false;
  const auto axes = op->geometry(node.operand(0).shape(), node.operand(1).shape()).axes;
  return std::all_of(axes.begin(), axes.end(), [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.input == axis.output;
  });
}

bool accepts(const Node& node) {
  // The gain is measured only with AVX2, and the plain AVX-512 tiles are known to run near peak.
  if (!has_separate_adders() || supports(Isa::kAvx512)) return false;
  if (node.as<ops::MatMul>() ? node.operand(1).rank() != 2 : !is_pointwise(node)) return false;
  for (const Value operand : node.operands()) {
    if (operand.dtype() != DType::kF32) return false;
  }
  const int64_t depth = node.operand(0).dim(-1), channels = node.result().dim(-1);
  if (is_rectified(node.operand(0)) &&
      node.result().type().elements() >= kMinSkippingRows * channels) {
    return false;
  }
  return node.operand(1).constant() && (!node.operand(2) || node.operand(2).constant()) &&
         node.result().dtype() == DType::kF32 && depth >= kMinDepth && channels >= kMinChannels &&
         node.result().type().elements() >= kMinRows * channels;
}

class PairedProduct {
 public:
  PairedProduct(const Node& node, Lowering& lowering, Isa isa, Epilogue epilogue)
      : kernels_(&kernels<PairedKernels>(isa)),
        epilogue_(std::move(epilogue)),
        range_(float_range(node.as<ops::Conv>() ? node.as<ops::Conv>()->clamp
                                                : node.as<ops::MatMul>()->clamp)),
        depth_(node.operand(0).dim(-1)),
        channels_(node.result().dim(-1)),
        rows_(node.result().type().elements() / channels_),
        width_(2 * int64_t{kernels_->lanes}),
        panels_(ceil_div(channels_, width_)),
        chunk_(round_up(ceil_div(depth_, ceil_div(depth_, kMaxChunk)), kernels_->lanes)),
        chunks_(ceil_div(depth_, chunk_)) {
    // Threads share whichever of the two operands is larger.
    const int64_t threads = lowering.threads, blocks = ceil_div(rows_, kMaxBlockRows);
    if (channels_ >= rows_ && blocks % threads != 0) slices_ = std::min(threads, panels_);
    block_ = round_up(ceil_div(rows_, slices_ > 1 ? blocks : round_up(blocks, threads)),
                      kernels_->tile_rows);
    pack(node, lowering.weights, isa);
  }

  std::string name() const { return formatted("paired_f32_{}x{}", kernels_->tile_rows, width_); }
  size_t scratch_bytes() const {  // Of each thread.
    return round_up(block_ * (chunk_ * sizeof(float) + sizeof(PairedRow)), kAlignment);
  }

  void operator()(const KernelArgs& args) const {
    args.pool.parallel_for(slices_ * ceil_div(rows_, block_), [&](int64_t task, int thread) {
      run(args, task / slices_ * block_, task % slices_, args.scratch + thread * scratch_bytes());
    });
  }

 private:
  // In floats. The factors of the input come first, then each chunk's panels.
  int64_t panel_offset(int64_t chunk, int64_t panel) const {
    return round_up(chunks_ * chunk_, width_) +
           (chunk * panels_ + panel) * (kPairedHeader + chunk_) * width_;
  }

  void pack(const Node& node, WeightCache& cache, Isa isa) {
    const Constant& weights = *node.operand(1).constant();
    const Constant* bias = node.operand(2) ? node.operand(2).constant().get() : nullptr;
    const bool depth_first = node.as<ops::MatMul>() && !node.as<ops::MatMul>()->transpose_b;
    const int64_t down = depth_first ? 4 * channels_ : 4, across = depth_first ? 4 : 4 * depth_;
    const Digest key =
        weights.digest().with(bias ? bias->digest() : Digest{}).with(name()).with(down);
    packed_ = cache.get(
        key, checked_size(panel_offset(chunks_, 0) * sizeof(float)), [&](std::byte* bytes) {
          const Tensor data = weights.load();
          const Tensor biases = bias ? bias->load() : Tensor::zeros({DType::kF32, {channels_}});
          auto* const packed = reinterpret_cast<float*>(bytes);
          std::fill_n(packed, panel_offset(0, 0), 0.0F);
          for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
            const int64_t depth = std::min(chunk_, depth_ - chunk * chunk_);
            for (int64_t panel = 0; panel < panels_; ++panel) {
              const int64_t first = panel * width_, count = std::min(width_, channels_ - first);
              float* const to = packed + panel_offset(chunk, panel);
              std::fill_n(
                  to, (kPairedHeader + (count < width_ || depth < chunk_ ? chunk_ : 0)) * width_,
                  0.0F);
              std::copy_n(&biases.as<float>()[first], count, to + kPairedBias * width_);
              kernels<CopyKernels>(isa).by_size[2](
                  {reinterpret_cast<std::byte*>(to + kPairedHeader * width_),
                   &data.bytes()[chunk * chunk_ * down + first * across],
                   nullptr,
                   {},
                   {depth, 4 * width_, down},
                   {count, 4, across}});
            }
            kernels_->balance(packed + panel_offset(chunk, 0), panels_, chunk_,
                              packed + chunk * chunk_);
          }
        });
  }

  void run(const KernelArgs& args, int64_t row, int64_t slice, std::byte* scratch) const {
    const auto* const packed = reinterpret_cast<const float*>(packed_.get());
    auto* const staged = reinterpret_cast<float*>(scratch);
    auto* const terms = reinterpret_cast<PairedRow*>(staged + block_ * chunk_);
    const int64_t rows = std::min(block_, rows_ - row);
    const int64_t first = slice * panels_ / slices_, last = (slice + 1) * panels_ / slices_;
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      const int64_t k = chunk * chunk_;
      const bool ends = chunk + 1 == chunks_;
      kernels_->stage(args.input<float>(0) + row * depth_ + k, depth_, rows,
                      std::min(chunk_, depth_ - k), chunk_, packed + k, staged, terms);
      for (int64_t panel = first, finished = first * width_; panel < last; ++panel) {
        const int64_t channel = panel * width_, end = std::min(channel + width_, channels_);
        kernels_->multiply({staged, terms, packed + panel_offset(chunk, panel),
                            args.output<float>() + row * channels_ + channel, channels_, rows,
                            end - channel, chunk_, chunk > 0, ends ? range_ : float_range({})});
        if (!ends || (end - finished < kEpilogueChannels && panel + 1 < last)) continue;
        epilogue_.apply(args, {args.outputs[0], channels_, row, rows, finished, end - finished});
        finished = end;
      }
    }
  }

  const PairedKernels* kernels_;
  Epilogue epilogue_;
  FloatRange range_;
  int64_t depth_, channels_, rows_, width_, panels_, chunk_, chunks_;
  int64_t block_ = 0;   // Rows of one task.
  int64_t slices_ = 1;  // Tasks that share the panels of one block.
  WeightCache::Data packed_;
};

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  if (lowering.float_factors != DType::kF32) {  // Its plain tiles save more.
    return (node.as<ops::MatMul>() ? kMatMul : kConv).configure(node, lowering, isa);
  }
  Step step{.nodes = {&node}, .inputs = {node.operand(0)}, .outputs = node.results()};
  PairedProduct product(node, lowering, isa, Epilogue(step, lowering, isa));
  step.kernel = product.name();
  step.scratch_bytes = checked_size(product.scratch_bytes(), lowering.threads);
  step.run = std::move(product);
  return step;
}

}  // namespace

const Operator kPairedProduct{accepts, configure};

}  // namespace twite::cpu
