// The ways to share a product among the work-items of kernels/gemm.cl, and which are promising.
#pragma once

#include <string>
#include <vector>

#include "backends/opencl/product.h"

namespace twite::opencl {

// A piece is four words: four columns, or four steps of depth.
struct Tiling {
  int64_t each_rows, each_pieces;  // The sums of one work-item.
  int64_t down, across;            // Work-items along a tile's rows and columns.
  int64_t slices;                  // Work-items along its depth, whose sums are added at the end.
  int64_t passes;                  // The pieces of depth that a work-item takes in one step.
  int64_t stages;                  // Steps in local memory. With none, work-items load their own.
  int64_t parts = 1;               // Work-groups along the depth. Several need a second kernel.

  int64_t items() const { return down * across * slices; }
  int64_t rows() const { return down * each_rows; }
  int64_t columns() const { return across * each_pieces * 4; }
  int64_t step() const { return slices * passes * 4; }
  int64_t local_pieces() const;
  std::string name() const;
};

// Those that `device` can run, the fastest by estimate first. A sum has `words` terms.
std::vector<Tiling> rank_tilings(const Product& product, int64_t words, const Device& device);

}  // namespace twite::opencl
