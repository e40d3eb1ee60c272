// Transposes whose operand and result both have a long last axis, and not the same one. Reading
// through strides, as map.cpp does for the others, would use one element of each cache line.
#include "backends/opencl/operators.h"
#include "backends/opencl/tail.h"
#include "base/sizes.h"
#include "ops/strided.h"

namespace twite::opencl {
namespace {

constexpr int64_t kTile = 32, kShortest = 16;

std::vector<StridedAxis> axes_of(const Node& node) {
  return merged_axes(node.result().shape(),
                     node.as<ops::Transpose>()->source(node.operand(0).shape()));
}

bool covers(const Node& node) {
  // A map reads the caller's strided memory, which this would first have to copy.
  if (!node.as<ops::Transpose>() || copied_by(node)->memory != node.operand(0)) return false;
  const std::vector<StridedAxis> axes = axes_of(node);
  return axes[0].size >= kShortest && std::any_of(axes.begin() + 1, axes.end(), [](auto axis) {
           return axis.stride == 1 && axis.size >= kShortest;
         });
}

void configure(StepBuilder& step) {
  const int64_t group = step.device().max_group / kTile * kTile;
  if (group == 0 || step.choose(2) == 1) return kMap.configure(step);
  const Tail tail(step);
  Kernel kernel("transpose");
  kernel.define("TILE", kTile).read("INPUT", tail.source(step.node().operand(0)));

  // The tile's columns run along the result's last axis, and its rows along the operand's.
  const std::vector<StridedAxis> axes = axes_of(step.node());
  int64_t tiles = 1, rows_below = 1;
  const auto tile = [&](std::string_view name, int64_t size) {
    kernel.integer(formatted("{}S", name), size);
    kernel.divisor(formatted("{}_TILES", name), ceil_div(size, kTile));
    tiles *= ceil_div(size, kTile);
  };
  tile("COLUMN", axes[0].size);
  kernel.integer("COLUMN_STRIDE", axes[0].stride);
  size_t others = 0;
  for (const StridedAxis& axis : std::span(axes).subspan(1)) {
    if (axis.stride == 1) {
      tile("ROW", axis.size);
      kernel.integer("ROW_STEP", rows_below);
    } else {
      kernel.divisor(formatted("SIZE{}", others), axis.size);
      kernel.integer(formatted("STRIDE{}", others), axis.stride);
      kernel.integer(formatted("STEP{}", others++), rows_below);
      tiles *= axis.size;
    }
    rows_below *= axis.size;
  }
  tail.add_to(kernel.repeat("EACH_OTHER", others).over({tiles * group}, {group}), 1, axes[0].size);
  step.launch(std::move(kernel));
}

}  // namespace

const Operator kTranspose = {covers, refuse_nothing, configure};

}  // namespace twite::opencl
