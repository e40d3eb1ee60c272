// The arg-max of enlarged scores, with which segmentation networks end, as one step. The enlarged
// tensor is never made.
#include "backends/cpu/elementwise.h"
#include "backends/cpu/kernels/resize.h"
#include "backends/cpu/parallel.h"
#include "twite/ops/reduce.h"
#include "twite/ops/resize.h"

namespace twite::cpu {
namespace {

constexpr int64_t kMinGrowth = 9;  // With fewer outputs in a cell, two steps are faster.
constexpr int64_t kMaxSize = 1 << 20;

// Consecutive outputs along an axis that blend the same two inputs.
struct Span {
  int64_t first, count;
  int32_t inputs[2];
};

struct Enlargement {
  Enlargement(const ops::Resize& op, const ops::Resize::Axis& axis, int64_t input) {
    for (int64_t i = 0; i < axis.size; ++i) {
      ops::Resize::Tap taps[2];
      op.taps(axis, input, i, taps);
      if (i == 0 || spans.back().inputs[0] != taps[0].index ||
          spans.back().inputs[1] != taps[1].index) {
        spans.push_back({i, 0, {taps[0].index, taps[1].index}});
      }
      ++spans.back().count;
      for (const int tap : {0, 1}) weights[tap].push_back(taps[tap].weight);
    }
  }

  std::vector<Span> spans;
  std::vector<float> weights[2];
};

const ops::Resize::Axis* find_axis(const ops::Resize& op, int index) {
  for (const ops::Resize::Axis& axis : op.axes) {
    if (axis.axis == index && axis.size <= kMaxSize && axis.stretch == 1) return &axis;
  }
  return nullptr;
}

bool accepts(const Node& node) {
  const auto* op = node.as<ops::Resize>();
  if (!op || op->mode != ops::Resize::Mode::kLinear || op->exclude_outside) return false;
  const Value x = node.operand(0), y = node.result();
  if (!is_byte(x.dtype()) || x.element().per_axis() || x.rank() != 4 || op->axes.size() != 2 ||
      !find_axis(*op, 1) || !find_axis(*op, 2) || x.dim(3) > ArgCell::kMaxChannels ||
      y.type().elements() < kMinGrowth * x.type().elements()) {
    return false;
  }
  const Node* user = y.uses().size() == 1 ? y.uses().front().user : nullptr;
  return user && kResample.accepts(node) && kArgReduce.accepts(*user) &&
         user->as<ops::ArgReduce>()->axis == 3;
}

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  // The user may have been placed elsewhere.
  if (!lowering.sole_user(node.result())) return kResample.configure(node, lowering, isa);
  const auto& op = *node.as<ops::Resize>();
  const Node& user = *node.result().uses().front().user;
  const auto& arg = *user.as<ops::ArgReduce>();
  const Shape from = node.operand(0).shape(), to = node.result().shape();
  const int64_t size = size_of(arg.dtype);
  const ArgCell prototype{.channels = from[3],
                          .output_stride = to[2] * size,
                          .options = {arg.largest, arg.last_of_ties, arg.dtype == DType::kI64,
                                      byte_operand(node.result().element()).flip}};
  Step step{"arg of blends", {&node, &user}, {node.operand(0)}, user.results()};
  step.run = [=, kernel = kernels<ResizeKernels>(isa).arg_of_blends,
              down = Enlargement(op, *find_axis(op, 1), from[1]),
              across = Enlargement(op, *find_axis(op, 2), from[2])](const KernelArgs& args) {
    const int64_t bands = std::ssize(down.spans);
    const auto run_band = [&](int64_t image, const Span& y) {
      ArgCell cell = prototype;
      for (const Span& x : across.spans) {
        for (int i = 0; i < 4; ++i) {
          const int64_t pixel = (image * from[1] + y.inputs[i / 2]) * from[2] + x.inputs[i % 2];
          cell.corners[i] = args.input<uint8_t>(0) + pixel * from[3];
        }
        cell.rows = {y.count, &down.weights[0][y.first], &down.weights[1][y.first]};
        cell.columns = {x.count, &across.weights[0][x.first], &across.weights[1][x.first]};
        cell.output = args.output<std::byte>() + (image * to[1] + y.first) * cell.output_stride +
                      x.first * size;
        kernel(cell);
      }
    };
    parallel_ranges(args.pool, from[0] * bands, 1, to.product(),
                    [&](int64_t first, int64_t last, int /*thread*/) {
                      for (int64_t i = first; i < last; ++i)
                        run_band(i / bands, down.spans[i % bands]);
                    });
  };
  return step;
}

}  // namespace

const Operator kArgOfResize{accepts, configure};

}  // namespace twite::cpu
