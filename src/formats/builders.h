// Small pieces of graph that lowerings of any format are written with.
#pragma once

#include "twite/ops.h"

namespace twite {

Value integers(Graph& graph, const Shape& shape, std::span<const int64_t> values);

// 0, step, 2 * step, ... as int64 along `axis`, in a shape of `rank` axes that are otherwise 1.
Value iota(Graph& graph, int64_t size, int axis = 0, int rank = 1, int64_t step = 1);

// 16-bit floats as f32, for operators of several steps, which should round only once.
Value widen(Value x);

Value compare(ops::Compare::Relation relation, Value a, double b);
Value gather(Value data, Value indices, int axis = 0, int batch_dims = 0);

}  // namespace twite
