#include "backends/opencl/tensor_tiling.h"

#include <algorithm>
#include <cmath>

#include "base/sizes.h"

namespace twite::opencl {
namespace {

constexpr int64_t kStepBytes = 64;
constexpr int64_t kFragmentBytes = 16 * kWarpLanes;

constexpr TensorTiling kTilings[] = {
    // Few rows and a long depth.
    {1, 1, 1, 8, 9},
    {2, 1, 1, 8, 9},
    {2, 2, 1, 8, 5},
    {4, 2, 1, 8, 2},
    {2, 1, 1, 4, 4},
    {2, 2, 1, 4, 3},
    {4, 2, 1, 4, 2},
    {4, 4, 1, 4, 2},
    {2, 2, 2, 2, 2},
    {4, 4, 2, 2, 2},
    // A short depth, or rows enough for every warp.
    {1, 1, 4, 1, 6},
    {2, 2, 4, 1, 2},
    {4, 2, 4, 1, 1},
    {4, 4, 4, 1, 1},
    {6, 4, 4, 1, 2},
};

int64_t step_fragments(const TensorTiling& t) { return t.row_tiles + 2 * t.column_tiles; }

// The model of mma.cl passes a step's fragments, and two of ones, through local memory.
int64_t local_bytes(const TensorTiling& t, const Features& features) {
  const int64_t sums = t.depth_warps > 1 ? t.row_tiles * t.column_tiles : 0;
  return (sums + (features.ptx ? 0 : step_fragments(t) + 2)) * t.warps() * kFragmentBytes;
}

int64_t pieces_in_quarter(const Product& product) {
  const DType dtype = product.node.operand(0).dtype();
  return widest_lanes(0, dtype) / widest_lanes(product.channels, dtype);
}

// In equal batches. Small pieces each take a register on their way.
int64_t steps_ahead(const TensorTiling& t, const Product& product) {
  const int64_t turns = ceil_div(depth_steps(product), t.depth_warps);
  return ceil_div(turns, ceil_div(turns, ceil_div(t.ahead, pieces_in_quarter(product))));
}

// A multiprocessor's cycles, as fitted on an H100: it waits for each wave of work-groups, or is
// kept busy by their loads.
double cost(const TensorTiling& t, const Product& product, const Device& device) {
  const int64_t groups =
      product.matrices * ceil_div(product.rows, t.rows()) * ceil_div(product.columns, t.columns());
  const int64_t share = ceil_div(groups, int64_t{device.compute_units});
  const int64_t steps = depth_steps(product), turns = ceil_div(steps, t.depth_warps);
  const int64_t tiles = t.row_tiles * t.column_tiles;
  const int64_t row_loads = turns * t.row_tiles * pieces_in_quarter(product);

  const int64_t registers = 40 + 4 * (tiles + step_fragments(t) * t.ahead);
  const int64_t waves = ceil_div(share, std::max<int64_t>(1, 2048 / (registers * t.warps())));
  const int64_t waiting = 1600 + 450 * ceil_div(turns, t.ahead) + 26 * row_loads + 160 * tiles;
  const int64_t busy = 7 * steps * (t.rows() + t.columns()) / 8 + t.warps() * (13 + 7 * row_loads);
  return std::hypot(waves * waiting, share * busy);
}

}  // namespace

std::string TensorTiling::name() const {
  return formatted("{}x{}/{} ahead {}", rows(), columns(), depth_warps, ahead);
}

int64_t depth_steps(const Product& product) {
  const auto size = static_cast<int64_t>(size_of(product.node.operand(0).dtype()));
  return ceil_div(product.depth * size, kStepBytes);
}

int64_t packed_bytes(const Product& product, int64_t column_tiles) {
  const int64_t columns = round_up(product.columns, 16 * column_tiles);
  return product.weight_sets * columns * depth_steps(product) * kStepBytes;
}

std::vector<TensorTiling> rank_tensor_tilings(const Product& product, const Device& device,
                                              const Features& features) {
  // Many tiny matrices would be nearly all padding.
  const auto room = static_cast<int64_t>(4 * product.node.operand(1).type().bytes()) + (1 << 20);
  std::vector<TensorTiling> tilings;
  for (TensorTiling tiling : kTilings) {
    if (tiling.depth_warps >= 2 * depth_steps(product)) continue;
    if (packed_bytes(product, tiling.column_tiles) > room) continue;
    if (local_bytes(tiling, features) > device.local_bytes) continue;
    if (tiling.warps() * kWarpLanes > device.max_group) continue;
    tiling.ahead = steps_ahead(tiling, product);
    tilings.push_back(tiling);
  }
  std::stable_sort(tilings.begin(), tilings.end(), [&](const auto& a, const auto& b) {
    return cost(a, product, device) < cost(b, product, device);
  });
  return tilings;
}

}  // namespace twite::opencl
