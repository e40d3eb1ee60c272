// Gathering by indices that a run computes, and scattering by constant ones.
#include <cstring>

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/parallel.h"
#include "ops/checks.h"
#include "twite/ops/gather.h"
#include "twite/ops/scatter.h"

namespace twite::cpu {
namespace {

bool accepts_gather(const Node& node) {
  const auto* op = node.as<ops::Gather>();
  return op && node.operand(0).dim(op->axis) <= INT32_MAX &&
         (node.operand(1).dtype() == DType::kI32 || node.operand(1).dtype() == DType::kI64);
}

template <class Index>
void check_indices(const void* from, int64_t count, int64_t size, int32_t* to) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = static_cast<const Index*>(from)[i];
    to[i] = static_cast<int32_t>(index >= 0 && index < size ? index : checked_index(index, size));
  }
}

Step configure_gather(const Node& node, Lowering& /*lowering*/, Isa isa) {
  const auto& op = *node.as<ops::Gather>();
  const Shape& shape = node.operand(0).shape();
  const Type& indices = node.operand(1).type();
  const int64_t total = indices.elements(), count = indices.shape.slice(op.batch_dims).product();
  const int64_t size = shape[op.axis], pieces = shape.slice(0, op.axis).product() * count;
  const int64_t per_batch = shape.slice(op.batch_dims, op.axis).product();
  const int64_t bytes = shape.slice(op.axis + 1).product() * size_of(node.result().dtype());
  const auto check =
      indices.dtype() == DType::kI32 ? check_indices<int32_t> : check_indices<int64_t>;
  const auto run = [=, gather = kernels<CopyKernels>(isa).gather](const KernelArgs& args) {
    auto* const checked = reinterpret_cast<int32_t*>(args.scratch);
    check(args.inputs[1], total, size, checked);
    parallel_ranges(args.pool, pieces, 1, pieces * (bytes + 16),
                    [&](int64_t first, int64_t last, int /*thread*/) {
                      for (int64_t outer = first / count; first < last; ++outer) {
                        const int64_t end = std::min(last, (outer + 1) * count);
                        gather(args.input<std::byte>(0) + outer * size * bytes,
                               checked + (outer / per_batch - outer) * count + first, end - first,
                               bytes, args.output<std::byte>() + first * bytes);
                        first = end;
                      }
                    });
  };
  return {"gather rows", {&node}, node.operands(), node.results(), run, total * sizeof(int32_t)};
}

// Where consecutive bytes of the updates go.
struct Stretch {
  size_t offset, bytes;
};

// Nothing if an index is out of range, which the reference then reports.
std::optional<std::vector<Stretch>> stretches_of(const Node& node) {
  const Shape& shape = node.operand(0).shape();
  const auto depth = static_cast<int>(node.operand(1).dim(-1));
  const size_t bytes = shape.slice(depth).product() * size_of(node.result().dtype());
  const std::vector<int64_t> indices = to_integers(node.operand(1).constant()->load());
  std::vector<Stretch> stretches;
  for (auto index = indices.begin(); index != indices.end();) {
    size_t block = 0;
    for (int axis = 0; axis < depth; ++axis, ++index) {
      if (*index < -shape[axis] || *index >= shape[axis]) return std::nullopt;
      block = block * shape[axis] + (*index < 0 ? *index + shape[axis] : *index);
    }
    if (stretches.empty() || stretches.back().offset + stretches.back().bytes != block * bytes) {
      stretches.push_back({block * bytes, 0});
    }
    stretches.back().bytes += bytes;
  }
  return stretches;
}

bool accepts_scatter(const Node& node) {
  const auto* op = node.as<ops::Scatter>();
  return op && op->combine == ops::Scatter::Combine::kReplace && node.operand(1).constant() &&
         node.operand(1).dim(-1) > 0 && stretches_of(node);
}

Step configure_scatter(const Node& node, Lowering& /*lowering*/, Isa /*isa*/) {
  Step step{"scatter stretches", {&node}, {node.operand(0), node.operand(2)}, node.results()};
  step.in_place = {0};
  step.run = [stretches = *stretches_of(node),
              bytes = node.result().type().bytes()](const KernelArgs& args) {
    if (args.outputs[0] != args.inputs[0]) std::memcpy(args.outputs[0], args.inputs[0], bytes);
    const auto* updates = args.input<std::byte>(1);
    for (const Stretch& stretch : stretches) {
      std::memcpy(args.output<std::byte>() + stretch.offset, updates, stretch.bytes);
      updates += stretch.bytes;
    }
  };
  return step;
}

}  // namespace

const Operator kGather{accepts_gather, configure_gather};
const Operator kScatter{accepts_scatter, configure_scatter};

}  // namespace twite::cpu
