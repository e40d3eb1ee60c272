// Attention as a step: a task is some blocks of one head's queries.
#include "twite/ops/attention.h"

#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/parallel.h"
#include "base/sizes.h"

namespace twite::cpu {
namespace {

class Heads {
 public:
  Heads(const Node& node, Isa isa)
      : op_(*node.as<ops::Attention>()),
        kernels_(&kernels<AttentionKernels>(isa)),
        copy_(kernels<CopyKernels>(isa).by_size[2]),
        shape_(node.operand(0).shape().picked(op_.query_order())),
        positions_(node.operand(1).shape().picked(op_.key_order())[2]),
        width_(node.result().dim(3)),
        padded_(round_up(width_, kernels_->lanes)),
        queries_(strides_of(node.operand(0).shape()).picked(op_.query_order())),
        keys_(strides_of(node.operand(1).shape()).picked(op_.key_order())),
        values_(strides_of(node.operand(2).shape()).picked(op_.key_order())),
        output_(strides_of(node.result().shape()).picked(op_.query_order())) {
    if (const Value bias = node.operand(3)) {
      bias_ = broadcast_strides(bias.shape(), shape_.with(3, positions_));
    }
  }

  int64_t scratch_bytes() const {  // Of each thread.
    const int64_t floats =
        (shape_[3] + positions_) * kernels_->block + positions_ * (padded_ + shape_[3]);
    return round_up(floats * sizeof(float), kAlignment);
  }

  void operator()(const KernelArgs& args) const {
    const int64_t blocks = shape_[0] * shape_[1] * ceil_div(shape_[2], kernels_->block);
    const int64_t work = blocks * kernels_->block * positions_ * (shape_[3] + width_);
    parallel_ranges(args.pool, blocks, 1, work, [&](int64_t first, int64_t last, int thread) {
      run(args, first, last, reinterpret_cast<float*>(args.scratch + thread * scratch_bytes()));
    });
  }

 private:
  // Strides are in floats.
  void copy(const float* from, float* to, Loop rows, Loop columns) const {
    for (Loop* loop : {&rows, &columns}) *loop = {loop->count, 4 * loop->to, 4 * loop->a};
    copy_({reinterpret_cast<std::byte*>(to),
           reinterpret_cast<const std::byte*>(from),
           nullptr,
           {},
           rows,
           columns});
  }

  void run(const KernelArgs& args, int64_t first, int64_t last, float* scratch) const {
    static constexpr float kNoBias = 0;
    const int64_t block = kernels_->block, blocks = ceil_div(shape_[2], block), depth = shape_[3];
    float *const queries = scratch, *const scores = queries + depth * block;
    float *const values = scores + positions_ * block, *const keys = values + positions_ * padded_;
    if (padded_ > width_) std::fill(values, keys, 0.0F);
    for (int64_t index = first; index < last; ++index) {
      const int64_t head = index / blocks, query = index % blocks * block;
      const int64_t count = std::min(block, shape_[2] - query);
      const auto offset = [&](const Dims& strides, int64_t row) {
        return head / shape_[1] * strides[0] + head % shape_[1] * strides[1] + row * strides[2];
      };
      // Left where they are, a head's rows would crowd into a few sets of the cache.
      if (index == first || query == 0) {
        copy(args.input<float>(1) + offset(keys_, 0), keys, {positions_, depth, keys_[2]},
             {depth, 1, 1});
        copy(args.input<float>(2) + offset(values_, 0), values, {positions_, padded_, values_[2]},
             {width_, 1, 1});
      }
      const float* bias = bias_.empty() ? &kNoBias : args.input<float>(3) + offset(bias_, query);
      const bool varies = !bias_.empty() && bias_[2] != 0;
      if (count < block) std::fill(queries, varies ? values : scores, 0.0F);
      copy(args.input<float>(0) + offset(queries_, query), queries, {depth, block, 1},
           {count, 1, queries_[2]});
      if (varies) copy(bias, scores, {positions_, block, bias_[3]}, {count, 1, bias_[2]});
      kernels_->attend({queries, keys, values, scores, varies ? nullptr : bias,
                        bias_.empty() ? 0 : bias_[3], args.output<float>() + offset(output_, query),
                        output_[2], count, positions_, depth, width_, op_.scale, op_.zero_if_nan,
                        op_.bias_hides});
    }
  }

  ops::Attention op_;
  const AttentionKernels* kernels_;
  CopyKernel copy_;
  Shape shape_;  // Of the queries. It and the strides below are in the order [B, H, S, D].
  int64_t positions_, width_, padded_;
  Dims queries_, keys_, values_, output_, bias_;
};

bool accepts(const Node& node) {
  return node.as<ops::Attention>() && node.result().dtype() == DType::kF32 &&
         node.operand(0).dim(3) > 0;
}

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  const Heads heads(node, isa);
  return {"attention f32", {&node}, node.operands(),
          node.results(),  heads,   checked_size(heads.scratch_bytes(), lowering.threads)};
}

}  // namespace

const Operator kAttention{accepts, configure};

}  // namespace twite::cpu
