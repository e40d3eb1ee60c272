// The ways to lay a product on tensor cores. kernels/tensor_product.cl explains the terms.
#pragma once

#include "backends/opencl/product.h"

namespace twite::opencl {

inline constexpr int64_t kWarpLanes = 32;

struct TensorTiling {
  int64_t row_tiles, column_tiles;  // Of a warp.
  int64_t row_warps, depth_warps;
  int64_t ahead;  // Steps in registers.

  int64_t warps() const { return row_warps * depth_warps; }
  int64_t rows() const { return 8 * row_tiles * row_warps; }  // Of a work-group.
  int64_t columns() const { return 16 * column_tiles; }
  std::string name() const;
};

int64_t depth_steps(const Product& product);
int64_t packed_bytes(const Product& product, int64_t column_tiles);  // Of the weights.

// Those that suit the product and the device, the most promising first.
std::vector<TensorTiling> rank_tensor_tilings(const Product& product, const Device& device,
                                              const Features& features);

}  // namespace twite::opencl
