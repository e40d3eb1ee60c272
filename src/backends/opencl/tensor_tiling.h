// The ways to lay a product on tensor cores. kernels/tensor_product.cl explains the terms.
#pragma once

#include "backends/opencl/product.h"

namespace twite::opencl {

inline constexpr int64_t kWarpLanes = 32;
inline constexpr int64_t kStepBytes = 64;
inline constexpr int64_t kFragmentBytes = 16 * kWarpLanes;

struct TensorTiling {
  int64_t row_tiles, column_tiles;  // Of a warp.
  int64_t row_warps, column_warps, depth_warps;
  int64_t stages = 0;
  int64_t ahead = 0;   // Without stages.
  bool rolls = false;  // Each step's registers are loaded again as soon as it is done.

  int64_t warps() const { return row_warps * column_warps * depth_warps; }
  int64_t rows() const { return 8 * row_tiles * row_warps; }  // Of a work-group.
  int64_t columns() const { return 16 * column_tiles * column_warps; }
  std::string name() const;
};

int64_t depth_steps(const Product& product);

// Those that the device can take, the most promising first.
std::vector<TensorTiling> rank_tensor_tilings(const Product& product, const Device& device,
                                              const Features& features);

}  // namespace twite::opencl
