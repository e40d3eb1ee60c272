#include "backends/opencl/tensor_tiling.h"

#include <algorithm>
#include <cmath>

#include "base/buffer.h"

namespace twite::opencl {
namespace {

constexpr TensorTiling kTilings[] = {
    // Few rows and a long depth.
    {1, 1, 1, 1, 8, 0, 9},
    {2, 1, 1, 1, 8, 0, 9},
    {2, 1, 1, 1, 8, 0, 3, true},
    {2, 2, 1, 1, 8, 0, 5},
    {4, 2, 1, 1, 8, 0, 5},
    {4, 2, 1, 1, 8, 0, 2, true},
    {2, 1, 1, 1, 4, 0, 4},
    {2, 2, 1, 1, 4, 0, 3},
    {4, 2, 1, 1, 4, 0, 2, true},
    {4, 4, 1, 1, 4, 0, 2, true},
    {4, 4, 2, 1, 2, 0, 2, true},
    {2, 2, 2, 1, 2, 0, 2},
    // A short depth, or work enough for every warp.
    {1, 1, 4, 1, 1, 0, 6},
    {2, 2, 4, 1, 1, 0, 2},
    {2, 4, 4, 1, 1, 0, 1},
    {4, 2, 4, 1, 1, 0, 1},
    {4, 2, 4, 1, 1, 0, 2, true},
    {4, 4, 4, 1, 1, 0, 1},
    {4, 4, 4, 1, 1, 0, 2},
    {4, 4, 4, 1, 1, 0, 2, true},
    {4, 4, 2, 2, 1, 0, 2, true},
    {6, 4, 4, 1, 1, 0, 2, true},
    // Warps share what they fetch.
    {4, 4, 2, 2, 1, 3},
    {7, 4, 2, 2, 1, 3},
};

// Fragments: what a warp multiplies in a step, and what a work-group has to fetch for it.
int64_t warp_fragments(const TensorTiling& t) { return t.row_tiles + 2 * t.column_tiles; }
int64_t group_fragments(const TensorTiling& t) { return (t.rows() + t.columns()) / 8; }

int64_t local_bytes(const TensorTiling& t) {
  const int64_t exchange = t.depth_warps > 1 ? t.warps() * t.row_tiles * t.column_tiles : 0;
  return kFragmentBytes * std::max(t.stages * t.depth_warps * group_fragments(t), exchange);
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

// A multiprocessor's cycles, roughly.
double cost(const TensorTiling& t, const Product& product, const Device& device) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const int64_t groups =
      product.matrices * ceil_div(product.rows, t.rows()) * ceil_div(product.columns, t.columns());
  const int64_t share = ceil_div(groups, int64_t{device.compute_units});
  const int64_t turns = ceil_div(depth_steps(product), t.depth_warps);
  const int64_t tiles = t.row_tiles * t.column_tiles;

  const int64_t registers = 40 + 4 * (tiles + warp_fragments(t) * std::max<int64_t>(t.ahead, 1));
  const int64_t resident = std::max<int64_t>(
      1, std::min(2048 / (registers * t.warps()), 200'000 / (local_bytes(t) + 1024)));
  const double trips =
      t.stages > 0 ? real(turns) / real(t.stages - 1) : real(turns) / real(t.ahead);
  const double waiting = real(ceil_div(share, resident)) * (1200 + 700 * std::ceil(trips));

  const double warp_steps = real(share * turns * t.warps());
  const double fetching =
      real(share * depth_steps(product) * group_fragments(t)) * (t.stages > 0 ? 24 : 10);
  const int64_t row_cycles = t.stages > 0 ? 8 : 6 * pieces_in_quarter(product);
  const double reading = warp_steps * real(t.row_tiles * row_cycles + 6 * t.column_tiles);
  const double multiplying = warp_steps * real(tiles) * 3.2;
  const double storing = real(share * t.warps() * t.row_tiles) * 16;
  return std::hypot(waiting, std::hypot(fetching, reading, multiplying) + storing);
}

}  // namespace

std::string TensorTiling::name() const {
  return formatted("{}x{}/{} by {}x{} {} {}", rows(), columns(), depth_warps, row_warps,
                   column_warps,
                   stages > 0 ? "stages"
                   : rolls    ? "rolling"
                              : "ahead",
                   stages + ahead);
}

int64_t depth_steps(const Product& product) {
  const auto size = static_cast<int64_t>(size_of(product.node.operand(0).dtype()));
  return ceil_div(product.depth * size, kStepBytes);
}

std::vector<TensorTiling> rank_tensor_tilings(const Product& product, const Device& device,
                                              const Features& features) {
  const bool can_stage = features.async_copy && pieces_in_quarter(product) == 1;
  std::vector<TensorTiling> tilings;
  for (TensorTiling tiling : kTilings) {
    if (tiling.stages > 0 && !can_stage) continue;
    if (tiling.depth_warps >= 2 * depth_steps(product)) continue;
    // NVIDIA's compiler keeps a few bytes of local memory for itself.
    if (local_bytes(tiling) >= device.local_bytes) continue;
    if (tiling.warps() * kWarpLanes > device.max_group) continue;
    if (tiling.stages == 0) tiling.ahead = steps_ahead(tiling, product);
    tilings.push_back(tiling);
  }
  std::stable_sort(tilings.begin(), tilings.end(), [&](const auto& a, const auto& b) {
    return cost(a, product, device) < cost(b, product, device);
  });
  return tilings;
}

}  // namespace twite::opencl
