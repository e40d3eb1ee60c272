// Resizing, and gathering by constant indices, as steps.
#include "twite/ops/resize.h"

#include <cstring>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/resize.h"
#include "backends/cpu/parallel.h"
#include "base/sizes.h"
#include "twite/ops/gather.h"

namespace twite::cpu {
namespace {

// The taps of every output along one axis.
struct Sampling {
  int axis = 0;
  int64_t input = 1, output = 1, taps = 1;
  std::vector<int32_t> indices = {0};
  std::vector<float> weights = {1};

  bool is_identity() const {
    for (size_t i = 0; i < weights.size(); ++i) {
      const bool is_first = i % taps == 0;
      if (weights[i] != (is_first ? 1 : 0) ||
          (is_first && indices[i] != static_cast<int64_t>(i) / taps))
        return false;
    }
    return input == output;
  }
};

Sampling sampling_of(const ops::Resize& op, const ops::Resize::Axis& axis, int64_t input) {
  Sampling sampling{axis.axis, input, axis.size, op.taps_per_output(axis), {}, {}};
  std::vector<ops::Resize::Tap> taps(sampling.taps);
  for (int64_t j = 0; j < axis.size; ++j) {
    op.taps(axis, input, j, taps);
    for (const auto [index, weight] : taps) {
      sampling.indices.push_back(index);
      sampling.weights.push_back(weight);
    }
  }
  return sampling;
}

// The axes that change, from the first to the last, if there are at most two.
std::optional<std::vector<Sampling>> samplings_of(const Node& node) {
  const Shape& shape = node.operand(0).shape();
  std::vector<Sampling> samplings;
  if (const auto* gather = node.as<ops::Gather>()) {
    const int64_t size = shape[gather->axis];
    Sampling& sampling = samplings.emplace_back(
        Sampling{gather->axis, size, node.operand(1).type().elements(), 1, {}});
    for (const int64_t index : to_integers(node.operand(1).constant()->load())) {
      if (index < -size || index >= size) return std::nullopt;
      sampling.indices.push_back(static_cast<int32_t>(index < 0 ? index + size : index));
    }
    return samplings;
  }
  const auto& op = *node.as<ops::Resize>();
  for (const ops::Resize::Axis& axis : op.axes) {
    constexpr int64_t kMaxTaps = 1 << 24;
    if (op.taps_per_output(axis) > kMaxTaps / axis.size) return std::nullopt;
    Sampling sampling = sampling_of(op, axis, shape[axis.axis]);
    if (!sampling.is_identity()) samplings.push_back(std::move(sampling));
  }
  if (samplings.size() > 2) return std::nullopt;
  if (samplings.size() == 2 && samplings[0].axis > samplings[1].axis)
    std::swap(samplings[0], samplings[1]);
  return samplings;
}

// Sees its input as [images, height, between, width, inner], and makes a row of output at a time.
class Resampler {
 public:
  Resampler(const Node& node, Isa isa, int threads)
      : resize_(&kernels<ResizeKernels>(isa)),
        gather_(kernels<CopyKernels>(isa).gather),
        convert_(node.result().dtype() == DType::kI16 ? kernels<ConvertKernels>(isa).int16
                                                      : kernels<ConvertKernels>(isa).bytes),
        size_(size_of(node.result().dtype())),
        work_(2 * node.result().type().bytes()) {
    const Shape& shape = node.operand(0).shape();
    std::vector<Sampling> samplings = *samplings_of(node);
    if (samplings.size() == 2) height_ = samplings.front();
    if (!samplings.empty()) width_ = samplings.back();
    inner_ = shape.slice(samplings.empty() ? 0 : width_.axis + 1).product();
    if (samplings.size() == 2) between_ = shape.slice(height_.axis + 1, width_.axis).product();
    images_ = shape.product() / (height_.input * input_row());
    blends_ = !samplings.empty() && node.as<ops::Resize>() &&
              node.as<ops::Resize>()->mode != ops::Resize::Mode::kNearest;
    if (!blends_) return;

    // Input row i, once resized along the width, waits in slot i % slots_ of a ring.
    for (auto taps = height_.indices.begin(); taps != height_.indices.end(); taps += height_.taps) {
      const auto [low, high] = std::minmax_element(taps, taps + height_.taps);
      slots_ = std::max<int64_t>(slots_, *high - *low + 1);
    }
    for (const int32_t index : height_.indices)
      slot_indices_.push_back(static_cast<int32_t>(index % slots_));
    const Element stored(node.result().dtype());
    if (blends_integers())
      unscaled_ = {.alpha = 1, .input = byte_operand(stored), .output = byte_range(stored)};
    ring_offset_ = round_up(slots_ * sizeof(int64_t), kAlignment);
    floats_offset_ = round_up(ring_offset_ + slots_ * output_row() * sizeof(float), kAlignment);
    const int64_t floats = blends_integers() ? std::max(input_row(), output_row()) : 0;
    thread_scratch_ = round_up(floats_offset_ + floats * sizeof(float), kAlignment);
    scratch_bytes_ = checked_size(thread_scratch_, threads);
  }

  // Takes over the float steps that follow, if rows are made of whole pixels.
  void absorb(Step& step, const Lowering& lowering, Isa isa) {
    const Value output = step.outputs[0];
    if (output.dtype() != DType::kF32 || output.rank() == 0 || output_row() % output.dim(-1))
      return;
    channels_ = output.dim(-1);
    epilogue_.emplace(step, lowering, isa);
    if (step.nodes.size() == 1) epilogue_.reset();
  }

  size_t scratch_bytes() const { return scratch_bytes_; }
  const char* name() const { return blends_ ? "blend rows" : "gather rows"; }

  void operator()(const KernelArgs& args) const {
    parallel_ranges(args.pool, images_ * height_.output, 1, work_,
                    [&](int64_t first, int64_t last, int thread) {
                      blends_
                          ? blend_rows(args, first, last, args.scratch + thread * thread_scratch_)
                          : gather_rows(args, first, last);
                    });
  }

 private:
  bool blends_integers() const { return size_ < 4; }
  int64_t input_row() const { return between_ * width_.input * inner_; }
  int64_t output_row() const { return between_ * width_.output * inner_; }
  int64_t source_row(int64_t row, int64_t tap) const {
    return row / height_.output * height_.input +
           height_.indices[row % height_.output * height_.taps + tap];
  }

  void finish_row(const KernelArgs& args, int64_t row) const {
    if (!epilogue_) return;
    const int64_t pixels = output_row() / channels_;
    epilogue_->apply(args, {args.outputs[0], channels_, row * pixels, pixels, 0, channels_});
  }

  void gather_rows(const KernelArgs& args, int64_t first, int64_t last) const {
    const int64_t piece = inner_ * size_, bytes = output_row() * size_;
    for (int64_t row = first, previous = -1; row < last; ++row) {
      const int64_t source = height_.output * height_.input == 1 ? row : source_row(row, 0);
      std::byte* const to = args.output<std::byte>() + row * bytes;
      if (source == std::exchange(previous, source) && !epilogue_) {
        std::memcpy(to, to - bytes, bytes);
        continue;
      }
      for (int64_t i = 0; i < between_; ++i) {
        gather_(args.input<std::byte>(0) + (source * between_ + i) * width_.input * piece,
                width_.indices.data(), width_.output, piece, to + i * width_.output * piece);
      }
      finish_row(args, row);
    }
  }

  void blend_rows(const KernelArgs& args, int64_t first, int64_t last, std::byte* scratch) const {
    auto* const held = reinterpret_cast<int64_t*>(scratch);
    auto* const ring = reinterpret_cast<float*>(scratch + ring_offset_);
    std::fill_n(held, slots_, -1);
    for (int64_t row = first; row < last; ++row) {
      const int64_t taps = row % height_.output * height_.taps;
      for (int64_t tap = 0; tap < height_.taps; ++tap) {
        const int64_t source = source_row(row, tap), slot = slot_indices_[taps + tap];
        if (source == std::exchange(held[slot], source)) continue;
        blend_width(args.input<std::byte>(0) + source * input_row() * size_,
                    ring + slot * output_row(), scratch);
      }
      blend_height(ring, taps, args.output<std::byte>() + row * output_row() * size_, scratch);
      finish_row(args, row);
    }
  }

  void blend_height(const float* ring, int64_t taps, std::byte* to, std::byte* scratch) const {
    std::byte* const blended = size_ == 2 ? scratch + floats_offset_ : to;
    const BlendTask task{ring, blended,      &slot_indices_[taps], &height_.weights[taps],
                         1,    height_.taps, output_row()};
    size_ == 1 ? resize_->blend_to_bytes(task, unscaled_.output) : resize_->blend(task);
    if (blended != to) convert_.quantize(unscaled_, blended, to, output_row());
  }

  void blend_width(const void* from, float* to, std::byte* scratch) const {
    if (blends_integers()) {
      convert_.dequantize(unscaled_, from, scratch + floats_offset_, input_row());
      from = scratch + floats_offset_;
    }
    for (int64_t i = 0; i < between_; ++i) {
      resize_->blend({static_cast<const float*>(from) + i * width_.input * inner_,
                      to + i * width_.output * inner_, width_.indices.data(), width_.weights.data(),
                      width_.output, width_.taps, inner_});
    }
  }

  const ResizeKernels* resize_;
  decltype(CopyKernels::gather) gather_;
  ConvertKernels::Functions convert_;
  MapParameters unscaled_{};  // Between stored integers and the same numbers as floats.
  int64_t size_, work_;
  Sampling height_, width_;
  int64_t images_ = 1, between_ = 1, inner_ = 1, slots_ = 1;
  std::optional<Epilogue> epilogue_;
  int64_t channels_ = 1;
  bool blends_ = false;
  std::vector<int32_t> slot_indices_;
  int64_t ring_offset_ = 0, floats_offset_ = 0, thread_scratch_ = 0;
  size_t scratch_bytes_ = 0;
};

bool accepts(const Node& node) {
  const auto* resize = node.as<ops::Resize>();
  const auto* gather = node.as<ops::Gather>();
  if (!resize && !(gather && gather->batch_dims == 0 && node.operand(1).constant())) return false;
  const Type& x = node.operand(0).type();
  const bool blends = resize && resize->mode != ops::Resize::Mode::kNearest;
  if (blends && x.dtype() != DType::kF32 && !is_byte(x.dtype()) && x.dtype() != DType::kI16)
    return false;
  return x.elements() > 0 && x.elements() < INT32_MAX && samplings_of(node);
}

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  Resampler resampler(node, isa, lowering.threads);
  Step step = step_of(node, resampler.name());
  if (node.as<ops::Resize>()) resampler.absorb(step, lowering, isa);
  step.scratch_bytes = resampler.scratch_bytes();
  step.run = std::move(resampler);
  return step;
}

}  // namespace

const Operator kResample{accepts, configure};

}  // namespace twite::cpu
