// Matrix products with more steps than one.
#pragma once

#include <functional>
#include <vector>

#include "twite/graph.h"

namespace twite {

// alpha * a b + beta * c, for a matrix b. c may be null, and broadcasts.
struct Gemm {
  Value operator()(Value a, Value b, Value c = {}) const;

  float alpha = 1;
  float beta = 1;
  bool transpose_a = false;
  bool transpose_b = false;
};

// A dense layer on reals that are stored as `input`, whose weights are `parts`, one above the
// other. The sums are exact, so any back end may compute them. Empty unless the input is int8, and
// the parts are symmetric int8.
std::function<Value(Value)> integer_dense(const Element& input, const std::vector<Value>& parts,
                                          bool negates_first = false);

}  // namespace twite
