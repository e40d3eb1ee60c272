// Element-wise nodes that follow no other kernel, and copies through strides.
#include "backends/opencl/expressions.h"
#include "backends/opencl/tail.h"
#include "ops/strided.h"
#include "twite/ops/convert.h"

namespace twite::opencl {
namespace {

std::optional<StridedTensor> source_of(const Node& node) {
  if (!node.as<ops::Bitcast>()) return copied_by(node);
  return {{node.operand(0), {0, strides_of(node.result().shape())}}};
}

bool covers(const Node& node) { return is_elementwise(node) || source_of(node); }

Refusal refuse(const Node& node) { return source_of(node) ? Refusal() : refuse_expression(node); }

void configure(StepBuilder& step) {
  const Node& node = step.node();
  const Tail tail(step);
  const Shape& shape = (node.as<ops::StridedStore>() ? node.operand(0) : node.result()).shape();
  const int64_t elements = shape.product();
  const int lanes = std::min(widest_lanes(elements, node.operand(0).dtype()),
                             widest_lanes(elements, step.output().dtype));
  Kernel kernel("map");
  kernel.may_alias().define("LANES", lanes).integer("ITEMS", elements / lanes);
  kernel.over({elements / lanes}, step.plain_group());

  LaneCode code(step, kernel, lanes, elements);
  if (const std::optional<StridedTensor> source = source_of(node)) {
    const Operand input = tail.carried(step.input(source->memory).as(node.result().dtype()));
    tail.add_to(code, code.load(input, shape, source->at));
  } else {
    tail.add_to(code, express(node, code));
  }
  step.launch(std::move(kernel));
}

}  // namespace

const Operator kMap = {covers, refuse, configure};

}  // namespace twite::opencl
