// Simpler convolutions that give the same result.
#include <algorithm>

#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

// With stride 1, scattering through a window is gathering through its mirror image.
Value untranspose(Match& m) {
  const TransposedConv& op = m.op<TransposedConv>();
  const Value x = m.node().operand(0), weights = m.node().operand(1);
  const Geometry geometry = op.geometry(x.shape(), weights.shape());
  Padding padding = geometry.padding();
  Slice mirror = Slice::whole(weights.shape());
  for (int i = 0; i < geometry.rank; ++i) {
    const WindowAxis& axis = geometry.axis(i);
    padding.before[i] = axis.extent() - 1 - axis.before;
    padding.after[i] = axis.output - axis.input + axis.before;
    if (axis.stride != 1) return {};
    if (padding.before[i] < 0 || padding.after[i] < 0) return m.decline("it crops its input");
    mirror.starts[i + 1] = axis.size - 1;
    mirror.steps[i + 1] = -1;
  }
  return emit(Conv{op.window, padding, op.groups, op.clamp, op.output},
              {x, emit(mirror, {weights}), m.node().operand(2)});
}

// On a very short input, the outer taps of a window see nothing but padding.
Value crop_window(Match& m) {
  Conv op = m.op<Conv>();
  const Value x = m.node().operand(0), weights = m.node().operand(1);
  if (op.padding.ceil_mode) return {};
  const Geometry geometry = op.geometry(x.shape(), weights.shape());
  op.padding = geometry.padding();
  Slice used = Slice::whole(weights.shape());
  for (int i = 0; i < geometry.rank; ++i) {
    const WindowAxis& axis = geometry.axis(i);
    const int64_t early = std::max<int64_t>(-axis.position(axis.output - 1, 0), 0);
    const int64_t late = std::max<int64_t>(axis.position(0, axis.size - 1) - (axis.input - 1), 0);
    const int64_t first = early / axis.dilation, dropped = late / axis.dilation;
    op.padding.before[i] -= first * axis.dilation;
    op.padding.after[i] -= dropped * axis.dilation;
    used.starts[i + 1] = first;
    used.sizes[i + 1] -= first + dropped;
    if (used.sizes[i + 1] < 1 || op.padding.before[i] < 0 || op.padding.after[i] < 0) return {};
  }
  if (used.sizes == weights.shape()) return {};
  if (!op.window.size.empty()) op.window.size = used.sizes.slice(1, geometry.rank + 1);
  return emit(op, {x, emit(used, {weights}), m.node().operand(2)});
}

}  // namespace

Rules window_rules() {
  const auto has_floats = [](Value v) { return is_f32(v) && v.type().elements() > 0; };
  const Pattern x = Pattern().where(has_floats);
  const Pattern weights = Pattern::constant().where(has_floats);
  // Depthwise kernels are fastest on their usual windows, whatever those cover.
  const auto is_dense = [](const Conv& op) { return op.groups == 1; };
  return {rule("untranspose-conv", op<TransposedConv>(x, weights), untranspose),
          rule("crop-window", op_if<Conv>(is_dense, x, weights), crop_window)};
}

}  // namespace twite::passes
