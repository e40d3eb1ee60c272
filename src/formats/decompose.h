// Rebuilds the operators that a file format, or a number format, lacks from plainer ones.
#pragma once

#include <functional>
#include <vector>

#include "twite/graph.h"

namespace twite {

// Adds operators that compute `op` to the operands' graph, and gives their results; or adds and
// gives nothing if `op` is plain. Throws Unsupported past a recipe's limits. There are recipes for
//   Attention, Normalize, Lstm, Gru   products, reductions and arithmetic, step by step
//   Fourier                           products with constant matrices
//   Mul, ComplexMul                   arithmetic, with the same bytes for integers
//   Lookup                            Gather
//   Unary on floats                   exp, log, sqrt, sin, cos, tanh, sigmoid, atan2 and arithmetic
// A recipe may use an operator that has one itself, but never in a circle.
std::vector<Value> decompose(const Op& op, Values operands);

// Does that in place, over and over, to the static nodes that are `lacking`. The new nodes keep
// their origins. Those without a recipe stay.
void decompose(Graph& graph, const std::function<bool(const Node&)>& lacking);

}  // namespace twite
