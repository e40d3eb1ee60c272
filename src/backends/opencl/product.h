// Convolutions and matrix products, all taken as products of matrices.
//
// A row is a pixel of the result, a column one of its channels, and the depth runs over a window's
// taps and then over the input's channels. Groups, batches with weights of their own, and the
// phases of a transposed convolution are so many matrices of one size. kernels/product.cl is the
// template's side of this file.
#pragma once

#include "backends/opencl/operators.h"
#include "backends/opencl/tail.h"
#include "twite/window.h"

namespace twite::opencl {

bool is_product(const Node& node);
Refusal refuse_product(const Node& node);

// Whether an int holds any sum of `depth` products of the integer operands and `bias`, if present.
bool sums_fit_int(const Node& node, int64_t depth, Value bias);

struct Product {
  explicit Product(const Node& product);

  // The second operand is `weight_sets` matrices of `columns` by `weight_depth`, or the other way
  // round if `depth_first`. Only in a transposed convolution does the depth skip some of it.
  int64_t weight_index(int64_t set, int64_t k, int64_t column) const {
    return set * columns * weight_depth +
           (depth_first ? k * columns + column : column * weight_depth + k);
  }

  // f32, or the narrower of u32 and u64 that loses nothing of the result. Integer sums wrap.
  DType sum_dtype() const;

  // Gives the template product.cl, and INPUT.
  void add_to(StepBuilder& step, Kernel& kernel) const;

  const Node& node;
  int64_t matrices = 1, rows = 1, columns = 1, depth = 1;
  int64_t channels = 1;  // The stretches of depth that lie together in the input, and are aligned.
  int64_t groups = 1;
  int64_t weight_sets = 1, weight_depth = 1;
  bool depth_first = false;
  bool transposed = false;
  Geometry geometry;  // Its rank is 0 if the rows are simply those of the input.
  Clamp clamp;

 private:
  std::vector<int32_t> matrix_table() const;
};

// The way from a product's sums to its results: the bias, the scale, the clamp and the tail.
class Completion {
 public:
  Completion(StepBuilder& step, const Product& product);

  // Gives the template completion.cl. `lanes` divides the product's columns. With several `parts`
  // of the depth, the template's sums wait in memory for add_parts().
  void add_to(Kernel& kernel, int lanes, int64_t parts = 1);
  void add_parts();  // Launches the kernel that adds and completes them, if there are any.

 private:
  void complete_in(Kernel& kernel, int lanes) const;

  StepBuilder& step_;
  const Product& product_;
  Tail tail_;
  Operand partial_;
  int64_t parts_ = 1;
};

}  // namespace twite::opencl
