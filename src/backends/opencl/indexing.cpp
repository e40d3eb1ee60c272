// Gathers and scatters.
#include "backends/opencl/expressions.h"
#include "backends/opencl/tail.h"
#include "twite/ops/gather.h"
#include "twite/ops/scatter.h"

namespace twite::opencl {
namespace {

using Combine = ops::Scatter::Combine;

// Bounds the rows that all work-items of a combining scatter may look through.
constexpr int64_t kMaxSearch = int64_t{1} << 32;

void read_indices(Kernel& kernel, StepBuilder& step) {
  kernel.read("INDICES", step.input(step.node().operand(1)));
  kernel.include("indices").fault("BAD_INDEX", to_string(step.node()));
}

bool is_gather(const Node& node) { return node.as<ops::Gather>(); }

void configure_gather(StepBuilder& step) {
  const Node& node = step.node();
  const ops::Gather& op = *node.as<ops::Gather>();
  const Shape& shape = node.operand(0).shape();
  const Tail tail(step);
  const int64_t block = shape.slice(op.axis + 1).product();
  const int64_t elements = node.result().type().elements();
  const int lanes = widest_lanes(block, node.result().dtype());

  Kernel kernel("gather");
  kernel.define("LANES", lanes).read("INPUT", tail.source(node.operand(0)));
  read_indices(kernel, step);
  kernel.integer("ROWS", elements / block).divisor("GROUPS", block / lanes);
  kernel.integer("LENGTH", shape[op.axis]);
  kernel.divisor("COUNT", node.operand(1).shape().slice(op.batch_dims).product());
  kernel.divisor("PER_BATCH", shape.slice(op.batch_dims, op.axis).product());
  tail.add_to(kernel.over({elements / lanes}, step.plain_group()), lanes, block);
  step.launch(std::move(kernel));
}

bool is_scatter(const Node& node) { return node.as<ops::Scatter>(); }

int64_t rows_of(Value indices) { return indices.shape().slice(0, indices.rank() - 1).product(); }

Refusal refuse_scatter(const Node& node) {
  if (node.as<ops::Scatter>()->combine == Combine::kReplace) return {};
  if (node.result().element().is_quantized()) return "kernels do not combine quantized updates";
  const int64_t rows = rows_of(node.operand(1));
  const int64_t touched =
      std::min(node.result().type().elements(), node.operand(2).type().elements());
  if (touched > 0 && rows > kMaxSearch / touched) {
    return formatted("{} updates are too many to combine in order", rows);
  }
  return refuse_arithmetic(node);
}

void configure_scatter(StepBuilder& step) {
  const Node& node = step.node();
  const Value data = node.operand(0);
  const Tail tail(step);
  const Combine combine = node.as<ops::Scatter>()->combine;
  const auto depth = static_cast<int>(node.operand(1).dim(-1));
  const int64_t rows = rows_of(node.operand(1)), block = data.shape().slice(depth).product();
  const int64_t blocks = data.type().elements() / block;
  const Operand spans = step.temporary(DType::kI32, 2 * blocks);
  const Operand targets = step.temporary(DType::kI32, std::max<int64_t>(rows, 1));
  const auto phase = [&](std::string_view name, int64_t items) {
    Kernel kernel("scatter");
    kernel.define(name, 1).integer("ITEMS", items).write("SPANS", spans).write("TARGETS", targets);
    return kernel.over({std::max<int64_t>(items, 1)}, step.plain_group());
  };
  step.launch(phase("CLEAR", blocks), "scatter clear");

  Kernel locate = phase("LOCATE", rows);
  read_indices(locate, step);
  const Shape sizes = data.shape().slice(0, depth).joined({1});  // Never empty.
  locate.read("SIZES", step.table(std::vector<int64_t>(sizes.begin(), sizes.end())));
  step.launch(std::move(locate.integer("DEPTH", depth)), "scatter locate");

  const int lanes = widest_lanes(block, data.dtype());
  Kernel apply = phase("APPLY", blocks * block / lanes);
  apply.define("LANES", lanes).divisor("GROUPS", block / lanes);
  apply.read("INPUT", tail.source(data)).read("UPDATES", tail.source(node.operand(2)));
  if (combine != Combine::kReplace) {
    using enum ops::Binary::Function;
    constexpr std::array kFunctions = {kAdd, kAdd, kMul, kMin, kMax};
    const auto function = kFunctions.at(static_cast<size_t>(combine));
    apply.define("COMBINE(a, b)",
                 narrowed(data.dtype(), arithmetic(function, data.dtype(), "a", "b")));
  }
  tail.add_to(apply, lanes, block);
  step.launch(std::move(apply));
}

}  // namespace

const Operator kGather = {is_gather, refuse_nothing, configure_gather};
const Operator kScatter = {is_scatter, refuse_scatter, configure_scatter};

}  // namespace twite::opencl
