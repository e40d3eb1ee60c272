// LSTM and GRU layers.
#include "twite/ops/recurrent.h"

#include "backends/opencl/operators.h"
#include "ops/rows.h"

namespace twite::opencl {
namespace {

constexpr int64_t kMaxWidth = 1024;  // Its state and gates take 24 KB of local memory.

bool covers(const Node& node) { return is<ops::Lstm>(node) || is<ops::Gru>(node); }

Refusal refuse(const Node& node) {
  if (node.operand(2).dim(1) > kMaxWidth) {
    return formatted("its state is wider than the {} that a work-group holds", kMaxWidth);
  }
  return refuse_arithmetic(node);
}

// Constant weights become [width / lanes, rows, lanes], which work-items read side by side.
void add_weights(StepBuilder& step, Kernel& kernel, Value weights, int lanes) {
  const int64_t rows = weights.dim(0), width = weights.dim(1);
  const Constant::Ptr& constant = weights.constant();
  const auto pack = [&](std::byte* to) {
    const Tensor from = constant->load();
    copy_strided({rows, width / lanes, lanes}, size_of(weights.dtype()),
                 {from.data, 0, {width, lanes, 1}}, {to, 0, {lanes, rows * lanes, 1}});
  };
  kernel.read("WEIGHTS", constant ? step.weights(weights.dtype(), rows * width,
                                                 constant->digest().with("opencl recurrent"), pack)
                                  : step.input(weights));
  kernel.integer("ROW_STEP", constant ? lanes : width);
  kernel.integer("LANES_STEP", constant ? rows * lanes : lanes);
}

void configure(StepBuilder& step) {
  const Node& node = step.node();
  const auto* lstm = node.as<ops::Lstm>();
  const Value projected = node.operand(0), hidden = node.operand(2);
  const int64_t sequences = hidden.dim(0), width = hidden.dim(1);
  const int64_t group = step.device().max_group;
  const int lanes = width % 4 == 0 ? 4 : 1;

  Kernel kernel("recurrent");
  kernel.include("functions").define("GATES", lstm != nullptr ? 4 : 3).define("LANES", lanes);
  kernel.define("CAPACITY", kMaxWidth).integer("WIDTH", width);
  kernel.integer("STEPS", projected.dim(0)).integer("SEQUENCES", sequences);
  kernel.integer("REVERSE", lstm != nullptr ? lstm->reverse : node.as<ops::Gru>()->reverse);
  kernel.read("PROJECTED", step.input(projected)).read("HIDDEN", step.input(hidden));
  add_weights(step, kernel, node.operand(1), lanes);
  kernel.read(lstm != nullptr ? "CELL" : "BIAS", step.input(node.operand(3)));
  if (lstm != nullptr) kernel.clamp("CELL", lstm->cell_clamp).write("LAST_CELL", step.output(1));
  kernel.write("HIDDENS", step.output()).over({sequences * group}, {group});
  step.launch(std::move(kernel));
}

}  // namespace

const Operator kRecurrent = {covers, refuse, configure};

}  // namespace twite::opencl
