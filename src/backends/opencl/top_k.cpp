// The k best elements of each line.
#include "backends/opencl/lines.h"
#include "backends/opencl/operators.h"
#include "twite/ops/search.h"

namespace twite::opencl {
namespace {

// The work-item of a winner reads the whole line, so the CPU is quicker on long ones.
constexpr int64_t kMaxLength = 1 << 16;

// Only the order of stored numbers matters, so any quantization will do.
Refusal refuse(const Node& node) {
  const Value x = node.operand(0);
  if (x.dim(node.as<ops::TopK>()->axis) > kMaxLength) return "the axis is longer than 65536";
  return is_float(x.dtype()) ? refuse_arithmetic(node) : Refusal();
}

void configure(StepBuilder& step) {
  const auto& op = *step.node().as<ops::TopK>();
  const Value x = step.node().operand(0);
  const LineShape lines = LineShape::of(x.shape(), op.axis, op.axis + 1);
  Kernel kernel("top_k");
  kernel.read("INPUT", step.input(x));
  kernel.write("BEST", step.output(0)).write("POSITIONS", step.output(1));
  kernel.divisor("LENGTH", lines.length).divisor("INNER", lines.inner);
  kernel.integer("COUNT", op.k).integer("LARGEST", op.largest);
  kernel.integer("ITEMS", x.type().elements());
  step.launch(std::move(kernel.over({x.type().elements()}, step.plain_group())));
}

}  // namespace

const Operator kTopK = {is<ops::TopK>, refuse, configure};

}  // namespace twite::opencl
