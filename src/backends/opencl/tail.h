// Fuses the element-wise nodes that follow a kernel, and any strides, into its stores.
#pragma once

#include "backends/opencl/lanes.h"

namespace twite::opencl {

class Tail {
 public:
  explicit Tail(StepBuilder& step);  // Absorbs what it can after the step's first output.

  // Gives the template FINISH(values, row, column). It takes the node's result as rows of
  // `columns`, which is best its last axis, and `values` is an array of `lanes` of its elements
  // from `column` on: floats after any clamp, or integers as they are stored. `lanes` is a power of
  // two, up to 16, that divides `columns` and `column`. Each element is finished once.
  void add_to(Kernel& kernel, int lanes, int64_t columns) const;

  // Likewise, for a result that `code` itself has computed in the variable `name`.
  void add_to(LaneCode& code, std::string name) const;

  // A step that only copies elements takes them as bits, so that even a NaN arrives unchanged.
  Operand carried(const Operand& operand) const;
  Operand source(Value value) const { return carried(step_.input(value)); }

 private:
  StepBuilder& step_;
  std::vector<const Node*> nodes_;
  const Node* store_ = nullptr;  // A strided store, which ends the step or is all of it.
};

}  // namespace twite::opencl
