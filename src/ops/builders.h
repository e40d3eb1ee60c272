// Small pieces of graph that importers and named operators are written with.
#pragma once

#include <functional>
#include <vector>

#include "twite/ops.h"

namespace twite {

bool fills_with_zero(const Node& pad);  // Whether its fill is absent, or a constant zero.

Value integers(Graph& graph, const Shape& shape, std::span<const int64_t> values);

// 0, step, 2 * step, ... as int64 along `axis`, in a shape of `rank` axes that are otherwise 1.
Value iota(Graph& graph, int64_t size, int axis = 0, int rank = 1, int64_t step = 1);

// 16-bit floats as f32, for operators of several steps, which should round only once.
Value widen(Value x);

// Calls `build` once the operands' sizes are known, which for data-dependent ones is during a run.
Value once_sized(std::vector<Value> operands, std::function<Value(Values)> build);

Value compare(ops::Compare::Relation relation, Value a, double b);
Value softsign(Value x);
Value tile(Value x, const Dims& repeats);

// Indices along an axis, times its stride. Looking them up checks their range and wraps negatives.
Value offsets_along(Value indices, int64_t size, int64_t stride);

Value gather(Value data, Value indices, int axis = 0, int batch_dims = 0);
Value gather_nd(Value data, Value coordinates, int64_t batch_dims = 0);

// Reverses the first lengths[b] steps of each sequence in x [B, T, ...].
Value reverse_sequences(Value x, Value lengths);

// The running combination of the elements along an axis.
struct RunningTotal {
  Value operator()(Value input, int64_t axis) const;

  Value (*combine)(Value, Value);
  double identity;
  bool exclusive = false;
  bool reverse = false;
};

}  // namespace twite
