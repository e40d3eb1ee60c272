// Max and average pooling.
#include "twite/ops/pool.h"

#include <algorithm>

#include "backends/opencl/window_walk.h"

namespace twite::opencl {
namespace {

Geometry geometry_of(const Node& node) {
  const Shape& shape = node.operand(0).shape();
  const auto* average = node.as<ops::AveragePool>();
  return average != nullptr ? average->geometry(shape) : node.as<ops::MaxPool>()->geometry(shape);
}

void add_maximum(Kernel& kernel, DType dtype) {
  kernel.define("MAXIMIZES", 1).define("SUM", working_type(dtype)).define("RESULT(x)", "x");
  kernel.define("NEUTRAL", is_float(dtype) ? "-INFINITY" : formatted("(SUM){}", lowest(dtype)));
}

// What scales the sum of each pixel of an image. A device need not divide correctly.
std::vector<float> factors_of(const Node& node, const Geometry& g) {
  const auto& op = *node.as<ops::AveragePool>();
  std::vector<float> factors;
  for (int64_t z = 0; z < g.depth().output; ++z) {
    for (int64_t y = 0; y < g.height().output; ++y) {
      const int64_t rows = op.counted_taps(g.depth(), z) * op.counted_taps(g.height(), y);
      for (int64_t x = 0; x < g.width().output; ++x) {
        const int64_t count = std::max<int64_t>(rows * op.counted_taps(g.width(), x), 1);
        factors.push_back(
            rescale_multiplier(node.operand(0).element(), node.result().element(), count));
      }
    }
  }
  return factors;
}

void add_average(StepBuilder& step, const Geometry& geometry, Kernel& kernel) {
  const Element& input = step.node().operand(0).element();
  kernel.define("AVERAGES", 1).define("NEUTRAL", 0);
  kernel.read("FACTORS", step.table(factors_of(step.node(), geometry)));
  if (is_float(input.dtype())) {
    kernel.define("SUM", "float").define("RESULT(x)", "x");
    return;
  }
  const bool fits_int = geometry.taps() << (8 * size_of(input.dtype())) <= INT32_MAX;
  kernel.define("SUM", fits_int ? "int" : "long").integer("INPUT_ZERO", input.zero_point());
  kernel.quantizer("LIMITS", Quantizer(step.node().result().element()));
  kernel.define("RESULT(x)", "QUANTIZE(LIMITS, x)");
}

bool covers(const Node& node) {
  return node.as<ops::MaxPool>() != nullptr || node.as<ops::AveragePool>() != nullptr;
}

Refusal refuse(const Node& node) { return refuse_window(node, geometry_of(node)); }

void configure(StepBuilder& step) {
  const Node& node = step.node();
  const Geometry geometry = geometry_of(node);
  const bool averages = node.as<ops::AveragePool>() != nullptr;
  walk_window(step, geometry, 16, node.op().name(), [&](Kernel& kernel, int /*lanes*/) {
    averages ? add_average(step, geometry, kernel) : add_maximum(kernel, node.result().dtype());
  });
}

}  // namespace

const Operator kPool = {covers, refuse, configure};

}  // namespace twite::opencl
