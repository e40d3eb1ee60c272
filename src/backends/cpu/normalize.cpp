// Normalisation as a step.
#include "twite/ops/normalize.h"

#include "backends/cpu/kernels/normalize.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/parallel.h"

namespace twite::cpu {
namespace {

bool accepts(const Node& node) {
  return node.as<ops::Normalize>() && node.result().dtype() == DType::kF32;
}

Step configure(const Node& node, Lowering& /*lowering*/, Isa isa) {
  constexpr int64_t kColumns = kAlignment / sizeof(float);  // Of one task: a cache line.
  const auto& op = *node.as<ops::Normalize>();
  const Shape& shape = node.result().shape();
  const int64_t outer = shape.slice(0, op.first).product(), inner = shape.slice(op.last).product();
  const int64_t length = shape.slice(op.first, op.last).product(), work = 8 * shape.product();
  const size_t channels = op.channels(shape).product();
  const std::vector<float> ones(node.operand(1) ? 0 : channels, 1);
  const std::vector<float> zeros(node.operand(2) ? 0 : channels, 0);

  Step step{"normalize f32", {&node}, node.operands(), node.results()};
  step.in_place = {0};
  step.run = [=, &table = kernels<NormalizeKernels>(isa)](const KernelArgs& args) {
    const auto task = [&](int64_t index, int64_t column) {
      const int64_t offset = index * length * inner + column;
      return Normalization{args.input<float>(0) + offset,
                           args.output<float>() + offset,
                           (ones.empty() ? args.input<float>(1) : ones.data()) + column,
                           (zeros.empty() ? args.input<float>(2) : zeros.data()) + column,
                           length,
                           op.epsilon,
                           op.centred};
    };
    const int64_t groups = ceil_div(inner, kColumns);
    parallel_ranges(args.pool, outer * groups, 1, work, [&](int64_t first, int64_t last, int) {
      if (inner == 1) return table.rows(task(first, 0), last - first);
      for (int64_t i = first; i < last; ++i) {
        const int64_t column = i % groups * kColumns;
        table.columns(task(i / groups, column), std::min(kColumns, inner - column), inner);
      }
    });
  };
  return step;
}

}  // namespace

const Operator kNormalize{accepts, configure};

}  // namespace twite::cpu
