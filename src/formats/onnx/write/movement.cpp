// Operators that move, pick, find or resample elements.
#include <algorithm>

#include "formats/onnx/write/writer.h"
#include "ops/builders.h"

namespace twite::onnx {
namespace {

using namespace ops;
using enum DType;

Name reshaped(Writer& w, Name x, const Shape& shape) {
  if (!shape.contains(0)) return w.node("Reshape", {x, w.integers(shape)});
  w.need_opset(14);
  return w.node("Reshape", {x, w.integers(shape)}, {{"allowzero", 1}});
}

void write(Writer& w, const Node& n, const Reshape& /*op*/) {
  w.set_moved(n.result(), reshaped(w, w.moved(n.operand(0)), n.result().shape()));
}

void write(Writer& w, const Node& n, const Transpose& op) {
  if (op.order.empty()) return w.set_same(n.result(), n.operand(0));
  w.set_moved(n.result(), w.node("Transpose", {w.moved(n.operand(0))}, {{"perm", op.order}}));
}

void write(Writer& w, const Node& n, const Slice& op) {
  Dims starts, ends, axes, steps;
  for (int axis = 0; axis < op.sizes.size(); ++axis) {
    const int64_t size = op.sizes[axis];
    const int64_t start = size > 0 ? op.starts[axis] : 0;
    const int64_t step = size > 1 ? op.steps[axis] : 1;
    if (size == n.operand(0).dim(axis) && step == 1) continue;
    const int64_t end = start + (size - 1) * step + (step > 0 ? 1 : -1);
    starts.push_back(start);
    ends.push_back(end < 0 ? INT64_MIN : end);  // -1 would count from the end.
    axes.push_back(axis);
    steps.push_back(step);
  }
  if (axes.empty()) return w.set_same(n.result(), n.operand(0));
  w.set_moved(n.result(), w.node("Slice", {w.moved(n.operand(0)), w.integers(starts),
                                           w.integers(ends), w.integers(axes), w.integers(steps)}));
}

void write(Writer& w, const Node& n, const Broadcast& op) {
  w.set_moved(n.result(), w.node("Expand", {w.moved(n.operand(0)), w.integers(op.shape)}));
}

void write(Writer& w, const Node& n, const Concat& op) {
  std::vector<Name> parts;
  for (const Value part : n.operands()) parts.push_back(w.moved(part));
  w.set_moved(n.result(), w.node("Concat", std::move(parts), {{"axis", op.axis}}));
}

// Any mode but a constant picks elements, by positions that are padded in that mode.
Value pad_by_picking(const Pad& op, Value x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (op.before[axis] == 0 && op.after[axis] == 0) continue;
    const Value positions = iota(x.graph(), x.dim(axis));
    x = gather(x, pad(positions, {op.before[axis]}, {op.after[axis]}, op.mode), axis);
  }
  return x;
}

void write(Writer& w, const Node& n, const Pad& op) {
  constexpr std::string_view kModes[] = {"constant", "edge", "reflect"};
  const Value x = n.operand(0);
  bool is_native = op.mode <= Pad::Mode::kReflect;
  for (int axis = 0; axis < x.rank() && op.mode == Pad::Mode::kReflect; ++axis) {
    is_native &= std::max(op.before[axis], op.after[axis]) < x.dim(axis);
  }
  if (!is_native) return w.set_same(n.result(), pad_by_picking(op, x));
  std::vector<int64_t> pads(op.before.begin(), op.before.end());
  pads.insert(pads.end(), op.after.begin(), op.after.end());
  const Name fill = n.operand(1) ? w.moved(reshape(n.operand(1), {})) : Name();
  w.set_moved(n.result(), w.node("Pad", {w.moved(x), w.integers(pads), fill},
                                 {{"mode", kModes[static_cast<size_t>(op.mode)]}}));
}

void write(Writer& w, const Node& n, const Gather& op) {
  const Value data = n.operand(0);
  const Value indices = n.operand(1);
  const int shared = op.batch_dims;
  if (shared == 0) {
    const Name picks = indices.dtype() == kI32 ? w.stored(indices) : w.indices(indices);
    return w.set_moved(n.result(), w.node("Gather", {w.table(data), picks}, {{"axis", op.axis}}));
  }
  if (op.axis == shared) {
    const Name picks = w.indices(unsqueeze(indices, {-1}));
    return w.set_moved(n.result(),
                       w.node("GatherND", {w.moved(data), picks}, {{"batch_dims", shared}}));
  }
  Value y = gather(move_axis(data, op.axis, shared), indices, shared, shared);
  for (int axis = shared; axis < op.axis; ++axis) {
    y = move_axis(y, axis + indices.rank() - shared, axis);
  }
  w.set_same(n.result(), y);
}

void write(Writer& w, const Node& n, const Scatter& op) {
  constexpr std::string_view kReductions[] = {"none", "add", "mul", "min", "max"};
  std::vector<Setting> settings;
  if (op.combine != Scatter::Combine::kReplace) {
    w.need_opset(op.combine <= Scatter::Combine::kMul ? 16 : 18);
    settings.push_back({"reduction", kReductions[static_cast<size_t>(op.combine)]});
  }
  w.set_moved(
      n.result(),
      w.node("ScatterND", {w.moved(n.operand(0)), w.indices(n.operand(1)), w.moved(n.operand(2))},
             settings));
}

void write(Writer& w, const Node& n, const TopK& op) {
  const Name best = w.node("TopK", {w.number(n.operand(0)), w.integers(Dims{op.k})},
                           {{"axis", op.axis}, {"largest", op.largest}}, 2);
  w.set_number(n.result(), best);
  w.set_stored(n.result(1), best.next());
}

// ONNX lists the boxes taken as rows of (image, class, box). Each goes to the next free place of
// its image and class.
void write(Writer& w, const Node& n, const NonMaxSuppression& op) {
  if (op.sigma > 0) unsupported("ONNX has no soft suppression");
  const Value scores = n.operand(1);
  const Value taken = n.result();
  const auto number = [&](int64_t value) { return w.integers(Dims{value}); };
  const Name rows =
      w.node("NonMaxSuppression", {w.stored(n.operand(0)), w.stored(scores), number(op.limit),
                                   w.scalar(kF32, op.max_overlap), w.scalar(kF32, op.min_score)});
  const auto column = [&](int64_t i) { return w.node("Gather", {rows, number(i)}, {{"axis", 1}}); };
  const Name list = w.node("Add", {w.node("Mul", {column(0), number(scores.dim(1))}), column(1)});
  const Name lists = w.stored(iota(scores.graph(), scores.dim(0) * scores.dim(1)));
  const Name is_in = w.cast(w.node("Equal", {list, lists}), kI64);
  const Name earlier = w.node("CumSum", {is_in, w.scalar(kI64, 0)}, {{"exclusive", 1}});
  const Name place = w.node("ReduceSum", {w.node("Mul", {earlier, is_in})}, {{"axes", Dims{1}}});
  const Name places = w.node("Concat", {column(0), column(1), place}, {{"axis", 1}});
  const auto spread = [&](Value y, double fill, Name found) {
    const Name empty = w.node("Expand", {w.scalar(y.dtype(), fill), w.integers(y.shape())});
    w.set_stored(y, w.node("ScatterND", {empty, places, found}));
  };
  spread(taken, -1, w.node("Gather", {rows, w.scalar(kI64, 2)}, {{"axis", 1}}));
  spread(n.result(1), 0, w.node("GatherND", {w.stored(scores), rows}));
}

// For each tap, its position in the input and its weight at every output.
struct Taps {
  Taps(const Resize& op, const Resize::Axis& axis, int64_t input)
      : positions(static_cast<size_t>(op.taps_per_output(axis))), weights(positions.size()) {
    std::vector<Resize::Tap> taps(positions.size());
    for (int64_t i = 0; i < axis.size; ++i) {
      op.taps(axis, input, i, taps);
      for (size_t k = 0; k < taps.size(); ++k) {
        positions[k].push_back(taps[k].index);
        weights[k].push_back(taps[k].weight);
      }
    }
  }
  bool operator==(const Taps&) const = default;

  std::vector<std::vector<int64_t>> positions;
  std::vector<std::vector<double>> weights;
};

// ONNX's name for how the outputs line up with the inputs, if runtimes can be relied on for it.
// They interpolate only pictures, and their nearest neighbours differ where a position is a tie.
std::string_view alignment_of(const Resize& op, const Shape& shape) {
  using Axis = Resize::Axis;
  const bool is_nearest = op.mode == Resize::Mode::kNearest;
  const auto holds = [&](Axis (*line_up)(int, int64_t, int64_t), int first_axis) {
    Resize plain = op;
    plain.rounding = Resize::Rounding::kFloor;
    return std::all_of(op.axes.begin(), op.axes.end(), [&](const Axis& a) {
      const int64_t input = shape[a.axis];
      const bool is_served =
          is_nearest ? input > 0 && a.size % input == 0
                     : shape.size() == 4 && a.axis >= first_axis && a.axis < first_axis + 2;
      return is_served && Taps(op, a, input) == Taps(plain, line_up(a.axis, input, a.size), input);
    });
  };
  for (const int first_axis : {2, op.mode == Resize::Mode::kLinear ? 1 : 2}) {
    if (holds(Axis::asymmetric, first_axis)) return "asymmetric";
    if (is_nearest) break;
    if (holds(Axis::half_pixel, first_axis)) return "half_pixel";
    if (holds(Axis::align_corners, first_axis)) return "align_corners";
  }
  return {};
}

Value resize_by_taps(const Resize& op, Value x) {
  Graph& graph = x.graph();
  for (const Resize::Axis& axis : op.axes) {
    const Taps taps(op, axis, x.dim(axis.axis));
    const Type along{x.dtype(), Shape::filled(x.rank(), 1).with(axis.axis, axis.size)};
    Value sum;
    for (size_t k = 0; k < taps.positions.size(); ++k) {
      Value term = gather(x, integers(graph, {axis.size}, taps.positions[k]), axis.axis);
      if (op.mode != Resize::Mode::kNearest) {
        term = term * graph.add_constant(Tensor::from_reals(along, taps.weights[k]));
      }
      sum = sum ? sum + term : term;
    }
    x = sum;
  }
  return x;
}

void write(Writer& w, const Node& n, const Resize& op) {
  constexpr std::string_view kModes[] = {"nearest", "linear", "cubic"};
  const Value x = n.operand(0);
  const Value y = n.result();
  const bool is_nearest = op.mode == Resize::Mode::kNearest;
  if (!is_float(arithmetic_type(x)) && !is_nearest) {
    const Value reals = emit(op, {cast(x, kF32)});
    return w.set_same(y, cast(unary(Unary::Function::kRound, reals), y.dtype()));
  }
  const std::string_view alignment = alignment_of(op, x.shape());
  if (alignment.empty() || arithmetic_type(x) != kF32) {
    return w.set_same(y, convert(resize_by_taps(op, is_nearest ? x : dequantize(x)), y.element()));
  }
  std::vector<Setting> settings = {{"mode", kModes[static_cast<size_t>(op.mode)]},
                                   {"coordinate_transformation_mode", alignment}};
  if (is_nearest) settings.push_back({"nearest_mode", "floor"});
  if (op.mode == Resize::Mode::kCubic) {
    settings.push_back({"cubic_coeff_a", op.cubic_coefficient});
    settings.push_back({"exclude_outside", op.exclude_outside});
  }
  w.set_moved(y, w.node("Resize", {w.real(x), Name(), Name(), w.integers(y.shape())}, settings));
}

}  // namespace

bool write_movement(Writer& w, const Node& node) {
  return visit<Reshape, Transpose, Slice, Broadcast, Concat, Pad, Gather, Scatter, TopK,
               NonMaxSuppression, Resize>(node.op(), [&](const auto& op) { write(w, node, op); });
}

}  // namespace twite::onnx
