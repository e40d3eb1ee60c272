// Softmax and normalisation, which rescale each line by its own statistics.
#include "twite/ops/normalize.h"

#include <cmath>

#include "backends/opencl/lines.h"
#include "backends/opencl/operators.h"
#include "twite/ops/softmax.h"

namespace twite::opencl {
namespace {

Refusal refuse_softmax(const Node& node) {
  if (node.as<ops::Softmax>()->log && node.operand(0).element().is_quantized()) {
    return "a quantized log-softmax is defined in f64";
  }
  return refuse_arithmetic(node);
}

void configure_softmax(StepBuilder& step) {
  const auto& op = *step.node().as<ops::Softmax>();
  const Value x = step.node().operand(0);
  const LinePlan plan(step.device(), LineShape::of(x.shape(), op.axis, op.axis + 1), x.dtype(),
                      step.choose(LinePlan::kVariants), false);
  Kernel kernel = plan.kernel("softmax", step.input(x));
  if (x.element().is_quantized()) {
    std::vector<uint32_t> terms(highest(x.dtype()) - lowest(x.dtype()) + 1);
    for (int64_t distance = 0; uint32_t& term : terms) {
      term = softmax_term(x.element(), op.beta, distance++);
    }
    const Element& result = step.node().result().element();
    kernel.read("TERMS", step.table(terms)).quantizer("OUTPUT", Quantizer(result));
    kernel.real("UNIT", softmax_factor(uint64_t{1} << 62U, result));
  } else {
    kernel.define("LOGARITHM", op.log).real("SIGN", op.beta < 0 ? -1 : 1);
    kernel.real("MAGNITUDE", std::abs(op.beta));
  }
  plan.finish_elements(Tail(step), kernel);
  step.launch(std::move(kernel));
}

void configure_normalize(StepBuilder& step) {
  const Node& node = step.node();
  const auto& op = *node.as<ops::Normalize>();
  const Value x = node.operand(0);
  const LineShape lines = LineShape::of(x.shape(), op.first, op.last);
  const LinePlan plan(step.device(), lines, x.dtype(), step.choose(LinePlan::kVariants), true);
  Kernel kernel = plan.kernel("normalize", step.input(x));
  kernel.define("CENTRED", op.centred);
  if (plan.parts() > 1) {
    const Operand moments =
        step.temporary(DType::kF32, 2 * lines.outer * plan.parts() * lines.inner);
    step.launch(Kernel(kernel).write("MOMENTS", moments), "moments");
    kernel.read("PARTS_MEASURED", moments);
  }
  kernel.real("EPSILON", op.epsilon);
  if (node.operand(1)) kernel.read("SCALE", step.input(node.operand(1)));
  if (node.operand(2)) kernel.read("SHIFT", step.input(node.operand(2)));
  plan.finish_elements(Tail(step), kernel);
  step.launch(std::move(kernel));
}

}  // namespace

const Operator kSoftmax = {is<ops::Softmax>, refuse_softmax, configure_softmax};
const Operator kNormalize = {is<ops::Normalize>, refuse_arithmetic, configure_normalize};

}  // namespace twite::opencl
