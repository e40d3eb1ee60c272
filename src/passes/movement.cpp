// Rules that merge, drop and reorder data movement.
#include <algorithm>

#include "passes/axes.h"
#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

bool moves_nothing(const Node& node) {
  if (const auto* op = node.as<Transpose>()) return op->order == Dims::range(0, op->order.size());
  const auto* slice = node.as<Slice>();
  const bool keeps_order = node.as<Reshape>() || node.as<Broadcast>() || node.as<Pad>() ||
                           node.as<Concat>() ||
                           (slice && slice->steps == Dims::filled(slice->steps.size(), 1));
  return keeps_order && node.operand(0).type() == node.result().type();
}

Slice slice_of_slice(const Slice& inner, Slice outer) {
  for (int axis = 0; axis < outer.sizes.size(); ++axis) {
    // Steps are unbounded where they are never taken.
    const int64_t step = inner.sizes[axis] > 1 ? inner.steps[axis] : 1;
    outer.starts[axis] = inner.starts[axis] + outer.starts[axis] * step;
    outer.steps[axis] = outer.sizes[axis] > 1 ? outer.steps[axis] * step : 1;
  }
  return outer;
}

Value gather_to_slice(Match& m, Value data, Value indices) {
  const int axis = m.op<Gather>().axis;
  const int64_t size = data.dim(axis);
  const int64_t index = to_integers(indices.constant()->load())[0];
  if (index < -size || index >= size) return m.decline("the index is out of range");
  return reshape(slice(data, axis, index < 0 ? index + size : index, 1), m.root().shape());
}

// Only the rows that a run asks for are widened, so an embedding table stays as small as its file.
Value gather_quantized(Match& m, const Constant& table, Value indices) {
  if (!table.derivation() || !table.derivation()->op.as<Dequantize>()) return {};
  Graph& graph = indices.graph();
  const Gather& op = m.op<Gather>();
  const Value stored = graph.add_constant(table.derivation()->operands[0]);
  if (!is_8_bit(stored)) return {};
  if (!is_per_axis(stored)) return dequantize(emit(op, {stored, indices}));
  const Quantization& q = *stored.element().quantization();
  if (q.axis != 0 || op.axis != 0) return m.decline("the scales do not follow the rows");
  const auto per_row = [&](const auto& numbers) {
    const Type type{DType::kF32, Shape::filled(stored.rank(), 1).with(0, stored.dim(0))};
    const std::vector<double> reals(numbers.begin(), numbers.end());
    return emit(op, {graph.add_constant(Tensor::from_reals(type, reals)), indices});
  };
  const Value rows = cast(emit(op, {bitcast(stored, stored.dtype()), indices}), DType::kF32);
  const Value centred = rows - per_row(q.zero_points);
  return centred * per_row(q.scales);
}

// Whatever transposing is left keeps the last axis, so it copies whole rows.
Value absorb_transpose(Match& m, Value x, Dims order) {
  const int last = order.size() - 1;
  if (order[last - 1] != last) return m.decline("the rows would still be split");
  std::swap(order[last - 1], order[last]);
  MatMul op = m.op<MatMul>();
  op.transpose_b = !op.transpose_b;
  return emit(op, {m.node().operand(0), transpose(x, order), m.node().operand(2)});
}

// A dense layer after a flattened transpose: its weights can be reordered instead.
Value transpose_weights(Match& m, Value x, const Dims& order) {
  const Value rows = m.node().operand(0);
  const Value weights = m.node().operand(1);
  if (weights.rank() != 2) return m.decline("the weights are batched");
  int kept = 0;
  while (kept < order.size() && order[kept] == kept) ++kept;
  const Shape moved = x.shape().picked(order).slice(kept);
  if (moved.contains(0) || rows.dim(-1) == 0 || rows.dim(-1) % moved.product() != 0 ||
      moved.size() + 2 > kMaxRank) {
    return m.decline("the transpose moves elements between rows");
  }

  // The weights as [N, outer, moved...], or as [outer, moved..., N].
  const bool channels_first = m.op<MatMul>().transpose_b;
  Shape split = Shape{rows.dim(-1) / moved.product()}.joined(moved);
  split.insert(channels_first ? 0 : split.size(), m.root().dim(-1));
  const int first = channels_first ? 2 : 1;
  Dims undo = Dims::range(0, split.size());
  for (int i = 0; i < moved.size(); ++i) undo[first + order[kept + i] - kept] = first + i;
  const Value reordered = reshape(transpose(reshape(weights, split), undo), weights.shape());
  return emit(m.node().op(), {reshape(x, rows.shape()), reordered, m.node().operand(2)});
}

Value first_variable(const Node& node) {
  for (Value operand : node.operands()) {
    if (!operand.constant()) return operand;
  }
  return {};
}

// A dequantized value is larger, and costs more to move. So is any wider result.
bool follows_cheaper_move(const Node& node) {
  if (!is_elementwise(node) || node.as<Dequantize>()) return false;
  const Value moved = first_variable(node);
  return moved && (made_by<Transpose>(moved) || made_by<Reshape>(moved)) &&
         moved.shape() == node.result().shape() &&
         size_of(node.result().dtype()) <= size_of(moved.dtype());
}

// f(move(x), c) is move(f(x, c')), which puts f next to the node that it may fuse with.
Value sink(Match& m) {
  Node& node = m.node();
  const Node& move = *first_variable(node).producer();
  const auto* order = move.as<Transpose>();
  const Shape& before = move.operand(0).shape();
  const Shape& after = m.root().shape();
  const auto is_used_here = [&](const Use& use) { return use.user == &node; };

  std::vector<Value> operands;
  for (Value operand : node.operands()) {
    if (is_per_axis(operand) || is_per_axis(m.root())) return m.decline("it is quantized per axis");
    if (operand.constant() && operand.type().elements() == 1) {
      operands.push_back(reshape(operand, {}));
    } else if (operand.constant() && order) {
      operands.push_back(transpose(reshape(operand, with_rank(operand.shape(), after.size())),
                                   inverse_permutation(order->order)));
    } else if (operand.constant()) {
      const std::optional<Shape> shape = broadcast_after_reshape(operand.shape(), after, before);
      if (!shape) return m.decline("a constant does not broadcast before the reshape");
      operands.push_back(reshape(operand, *shape));
    } else {
      const Node* other = operand.producer();
      if (!other || to_string(other->op()) != to_string(move.op()) ||
          other->operand(0).shape() != before) {
        return m.decline("the operands move differently");
      }
      if (!std::all_of(operand.uses().begin(), operand.uses().end(), is_used_here)) {
        return m.decline("the moved value has other uses");
      }
      operands.push_back(other->operand(0));
    }
  }

  // The two nodes trade places, and each keeps its origin.
  const auto emit_as = [&](const Node& model, std::vector<Value> inputs) {
    const Graph::Scope scope(m.root().graph(), model.origin(), &node);
    return emit(model.op(), std::move(inputs));
  };
  return emit_as(move, {emit_as(node, std::move(operands))});
}

}  // namespace

Rules movement_rules() {
  const Pattern x;
  const Pattern uniform = x.where([](Value v) { return !is_per_axis(v); });
  const Pattern filled = x.where([](Value v) { return v.type().elements() > 0; });
  const Pattern index = Pattern::constant().where([](Value v) { return v.type().elements() == 1; });
  const Pattern table = Pattern::constant();
  const Pattern inner_transpose = op<Transpose>(x).shared();
  const Pattern inner_slice = op<Slice>(filled).shared();
  const Pattern only_transpose = op<Transpose>(x);

  return {
      exact_rule("drop-move", Pattern::node(moves_nothing, {x}), [=](Match& m) { return m[x]; }),
      exact_rule("merge-reshapes", op<Reshape>(op<Reshape>(uniform).shared()),
                 [=](Match& m) { return reshape(m[x], m.root().shape()); }),
      exact_rule("merge-transposes", op<Transpose>(inner_transpose),
                 [=](Match& m) { return transposed(m[inner_transpose], m.op<Transpose>().order); }),
      exact_rule("merge-slices", op<Slice>(inner_slice),
                 [=](Match& m) {
                   if (m.root().type().elements() == 0) return m.decline("the slice is empty");
                   return emit(slice_of_slice(m.op<Slice>(inner_slice), m.op<Slice>()), {m[x]});
                 }),
      exact_rule("transpose-to-reshape", op<Transpose>(uniform),
                 [=](Match& m) {
                   if (!keeps_memory(m.op<Transpose>().order, m[x].shape())) return Value();
                   return reshape(m[x], m.root().shape());
                 }),
      exact_rule("gather-to-slice", op<Gather>(uniform, index),
                 [=](Match& m) { return gather_to_slice(m, m[x], m[index]); }),
      rule("gather-quantized", op<Gather>(table, x),
           [=](Match& m) { return gather_quantized(m, *m[table].constant(), m[x]); }),
      exact_rule("transpose-into-matmul", op<MatMul>(Pattern(), only_transpose),
                 [=](Match& m) {
                   return absorb_transpose(m, m[x], m.op<Transpose>(only_transpose).order);
                 }),
      rule("transpose-into-weights", op<MatMul>(op<Reshape>(only_transpose), Pattern::constant()),
           [=](Match& m) {
             return transpose_weights(m, m[x], m.op<Transpose>(only_transpose).order);
           }),
  };
}

Rules sinking_rules() {
  return {exact_rule("sink-move", Pattern::node(follows_cheaper_move), sink)};
}

}  // namespace twite::passes
