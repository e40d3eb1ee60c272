#include "backends/opencl/map.h"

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
  const size_t widest = std::max(size_of(node.operand(0).dtype()), size_of(step.output().dtype));
  launch_map(step, shape.product(), widest, [&](LaneCode& code) {
    if (const std::optional<StridedTensor> source = source_of(node)) {
      const Operand input = tail.carried(step.input(source->memory).as(node.result().dtype()));
      tail.add_to(code, code.load(input, shape, source->at));
    } else {
      tail.add_to(code, express(node, code));
    }
  });
}

}  // namespace

void launch_map(StepBuilder& step, int64_t elements, size_t element_bytes,
                const std::function<void(LaneCode&)>& write) {
  const auto lanes = static_cast<int>(16 / element_bytes);
  const int64_t whole = elements / lanes, items = whole + elements % lanes;
  Kernel kernel("map");
  kernel.may_alias().define("LANES", lanes).integer("WHOLE", whole).integer("ITEMS", items);
  kernel.over({items}, step.plain_group());
  LaneCode code(step, kernel, lanes, elements);
  write(code);
  step.launch(std::move(kernel));
}

const Operator kMap = {covers, refuse, configure};

}  // namespace twite::opencl
