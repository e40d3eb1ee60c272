// Collects the kernels of one step, and the tensors that they use.
#pragma once

#include <span>

#include "backends/opencl/target.h"

namespace twite::opencl {

class StepBuilder {
 public:
  StepBuilder(const Node& node, Lowering& lowering, Target& target, int variant = 0);

  const Node& node() const { return *step_.nodes.front(); }
  const Device& device() const { return target_.device(); }
  const Features& features() const { return target_.features(); }
  const Lowering& lowering() const { return lowering_; }

  // A work-group for kernels whose work-items do not cooperate.
  Extent plain_group() const { return {std::min<int64_t>(128, device().max_group)}; }

  // Which of `count` ways to take. It is 0, the best guess, unless the tuner asks for another, so
  // list them in order of promise. A step chooses once at most.
  int choose(int count);
  int variants() const { return variants_; }

  Operand input(Value value);  // A constant is put on the device, as it is.
  Operand output(size_t index = 0) const;
  Operand temporary(DType dtype, int64_t count);

  // `count` elements that `pack` writes; WeightCache::get says what `key` must cover.
  Operand weights(DType dtype, int64_t count, const Digest& key,
                  const std::function<void(std::byte*)>& pack);
  Operand table(DType dtype, std::span<const std::byte> bytes);  // Small, and already computed.
  template <class T>
  Operand table(const std::vector<T>& values) {
    return table(dtype_of<T>(), std::as_bytes(std::span(values)));
  }

  // Makes `node`, which uses the first output, part of the step, and its result that output.
  void absorb(const Node& node);

  // Kernels run in this order. `label` is what profiles call it; by default, its template's name.
  void launch(Kernel kernel, std::string_view label = {});

  Step finish();

 private:
  Lowering& lowering_;
  Target& target_;
  int variant_;
  int variants_ = 1;
  Step step_;
  std::vector<std::shared_ptr<const Launch>> launches_;
};

}  // namespace twite::opencl
