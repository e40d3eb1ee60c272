// Lets a step work on the caller's strided tensors where they lie.
#pragma once

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/nest.h"
#include "backends/cpu/operators.h"
#include "ops/strided.h"

namespace twite::cpu {

// Where a step that has one output writes it. A strided store that follows joins the step.
ops::StridedSource absorb_store(Step& step, const Lowering& lowering);

// For kernels that need a dense last axis, but follow ascending strides along the others. Where the
// caller's memory has those, the step is changed to use it; otherwise the strides are dense ones.
// The operand is taken as `shape`, and the result as evenly spaced rows of `columns`.
ops::StridedSource read_rows(Step& step, int input, const Shape& shape);
ops::StridedSource write_rows(Step& step, const Lowering& lowering, int64_t columns);

// The same loops, merged, in the order and direction in which they write memory. `origin` has the
// places of the first elements, and moves to the new ones.
std::vector<Loop> in_written_order(std::vector<Loop> loops, Loop& origin);

// A transposition wants the loop that reads densely next to the one that writes densely.
void bring_inward(std::vector<Loop>& loops, ptrdiff_t Loop::* operand, ptrdiff_t size);

// What a kernel needs along the columns of a box.
enum class Columns : uint8_t {
  kAny,
  kDenseOrRepeated,  // One of two operands may be a single element.
  kDense,
};

// The loops of an element-wise step. Columns that do not suit its kernel pass through small blocks
// on the stack.
class StridedLoops {
 public:
  // Adds one or two operands to the step's inputs, broadcast to the result of its first node, and
  // absorbs a store. `cost` is the work of one element, as parallel_ranges counts it.
  StridedLoops(Step& step, const Lowering& lowering, Isa isa, const std::vector<Value>& operands,
               int64_t cost, Columns columns);

  // Calls kernel(box) on boxes that cover the result. A lone operand is `a`.
  template <class Kernel>
  void run(const KernelArgs& args, const Kernel& kernel) const {
    const Box start{args.output<std::byte>() + origin_.to,
                    args.input<std::byte>(a_.input) + origin_.a,
                    args.input<std::byte>(b_.input) + origin_.b};
    if (!to_.copy && !a_.copy && !b_.copy) return nest_.run(args.pool, start, kernel);
    nest_.run(args.pool, start, [&](const Box& box) {
      in_blocks(box, &kernel, [](const void* body, const Box& block) {
        (*static_cast<const Kernel*>(body))(block);
      });
    });
  }

 private:
  struct Access {
    size_t input = 0;
    ptrdiff_t size = 0;         // Of an element.
    CopyKernel copy = nullptr;  // Null unless it passes through a block.
  };

  void in_blocks(const Box& box, const void* kernel, void (*call)(const void*, const Box&)) const;

  Access to_, a_, b_;
  Loop origin_;
  Nest nest_{{}, 0};
};

}  // namespace twite::cpu
