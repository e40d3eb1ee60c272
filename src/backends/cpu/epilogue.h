// Fuses the element-wise nodes that follow a kernel into its step.
#pragma once

#include <memory>
#include <vector>

#include "backends/backend.h"
#include "backends/cpu/kernels/epilogue.h"
#include "twite/ops/clamp.h"

namespace twite::cpu {

inline FloatRange float_range(const Clamp& clamp) { return {clamp.min, clamp.max}; }
ByteRange byte_range(const Element& output, const Clamp& clamp = {});

// What `node` gives for each bit pattern of the byte `x`, if that is all it depends on.
std::optional<Tensor> tabulate(const Node& node, Value x);

class Epilogue {
 public:
  // Absorbs what it can after the step's one output, whose last axis is the channels. The step
  // gains their nodes and operands, and its output becomes the last one's. That output must not
  // take an input's memory. A float output first gets `clamp`, for kernels that do not apply it.
  Epilogue(Step& step, const Lowering& lowering, Isa isa, const Clamp& clamp = {});

  // Leaves the first stages to a float matrix tile that ends with `clamp`, and returns the clamp
  // that it must then have.
  Clamp hand_over(Clamp clamp);

  // Those stages, from this pixel and channel of the output.
  FloatTail tail(const KernelArgs& args, int64_t pixel, int64_t channel) const {
    FloatTail tail{.hard_swish = hard_swish_};
    if (slopes_) tail.slopes = static_cast<const float*>(slopes_->operand(args)) + channel;
    if (addend_ && channel < addend_->channels) {
      tail.addend_stride = addend_->stage.y_stride;
      tail.addend_channels = addend_->channels - channel;
      tail.addend =
          static_cast<const float*>(addend_->operand(args)) + pixel * tail.addend_stride + channel;
    }
    return tail;
  }

  // Finishes a block that the kernel has just written.
  void apply(const KernelArgs& args, const OutputBlock& block) const {
    for (const Entry& entry : entries_) {
      Stage stage = entry.stage;
      stage.y = entry.operand(args);
      apply_(stage, block);
    }
  }

 private:
  struct Entry {
    Stage stage;
    int input = -1;        // Its operand among the step's inputs,
    Tensor own;            // or one made for it.
    int64_t channels = 0;  // Of the operand.

    const void* operand(const KernelArgs& args) const {
      return input < 0 ? own.data : args.inputs[input];
    }
  };

  static std::optional<Entry> entry_for(const Node& node, Value x, Step& step);

  void (*apply_)(const Stage&, const OutputBlock&);
  std::vector<Entry> entries_;
  std::optional<Entry> addend_, slopes_;  // Handed over.
  bool hard_swish_ = false;
};

}  // namespace twite::cpu
