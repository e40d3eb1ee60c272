// Padding of every mode.
#include <numeric>

#include "backends/opencl/operators.h"
#include "backends/opencl/tail.h"

namespace twite::opencl {
namespace {

using Mode = ops::Pad::Mode;

struct Axis {
  int64_t size, before, after;

  bool is_padded() const { return before + after > 0; }
};

// The fewest axes that describe it, the innermost first.
std::vector<Axis> merged_axes(const ops::Pad& op, const Shape& shape) {
  std::vector<Axis> axes = {{1, 0, 0}};
  for (int i = shape.size() - 1; i >= 0; --i) {
    const Axis axis{shape[i], op.before[i], op.after[i]};
    const int64_t inner = axes.back().size;
    if (axes.back().is_padded() || (axis.is_padded() && op.mode != Mode::kConstant)) {
      axes.push_back(axis);
    } else {
      axes.back() = {axis.size * inner, axis.before * inner, axis.after * inner};
    }
  }
  return axes;
}

bool covers(const Node& node) { return node.as<ops::Pad>(); }

void configure(StepBuilder& step) {
  const ops::Pad& op = *step.node().as<ops::Pad>();
  const Value x = step.node().operand(0), fill = step.node().operand(1);
  const Tail tail(step);
  const std::vector<Axis> axes = merged_axes(op, x.shape());
  const int64_t elements = step.node().result().type().elements();
  const int lanes =
      widest_lanes(std::gcd(axes[0].size, std::gcd(axes[0].before, axes[0].after)), x.dtype());

  Kernel kernel("pad");
  const Operand input = tail.source(x);
  kernel.define("LANES", lanes).define("IS_CONSTANT", int64_t{op.mode == Mode::kConstant});
  kernel.read("INPUT", input).integer("ITEMS", elements / lanes).repeat("EACH_AXIS", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    kernel.integer(formatted("SIZE{}", i), axes[i].size);
    kernel.integer(formatted("BEFORE{}", i), axes[i].before);
    kernel.divisor(formatted("PADDED{}", i), axes[i].before + axes[i].size + axes[i].after);
  }
  if (op.mode == Mode::kConstant) {
    // The zero point's low bytes suit any type.
    const std::vector<int64_t> zero = {x.element().zero_point()};
    kernel.read("FILL", fill ? tail.source(fill) : step.table(zero).as(input.dtype));
  } else {
    kernel.integer("IS_EDGE", op.mode == Mode::kEdge).integer("WRAPS", op.mode == Mode::kWrap);
    kernel.integer("REPEATS_EDGE", op.mode == Mode::kSymmetric);
  }
  tail.add_to(kernel.over({elements / lanes}, step.plain_group()), lanes, elements);
  step.launch(std::move(kernel));
}

}  // namespace

const Operator kPad = {covers, refuse_nothing, configure};

}  // namespace twite::opencl
