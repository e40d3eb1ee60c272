#include "backends/opencl/tiling.h"

#include <algorithm>
#include <cmath>

#include "base/sizes.h"

namespace twite::opencl {
namespace {

constexpr size_t kOffered = 24;
constexpr int64_t kMaxPartialSums = int64_t{1} << 24;

// clang-format off
constexpr Tiling kTilings[] = {
    // Many rows.
    {8, 2, 16, 16, 1, 4, 2}, {8, 2, 16, 8, 1, 4, 2}, {8, 2, 8, 16, 1, 4, 2}, {7, 2, 8, 16, 1, 4, 2},
    {8, 1, 8, 16, 1, 4, 2}, {8, 1, 16, 16, 1, 4, 2}, {8, 1, 16, 8, 1, 4, 2},
    {4, 1, 16, 16, 1, 4, 2}, {4, 1, 16, 8, 1, 4, 2}, {4, 1, 32, 4, 1, 4, 2}, {4, 1, 8, 8, 2, 4, 2},
    // Few rows and much depth.
    {8, 2, 8, 8, 2, 4, 2}, {7, 2, 8, 8, 2, 4, 2}, {7, 1, 8, 16, 2, 4, 2}, {7, 1, 8, 8, 4, 4, 2},
    {7, 1, 4, 8, 8, 2, 2}, {7, 1, 2, 8, 16, 2, 2}, {7, 1, 4, 4, 16, 2, 2}, {8, 1, 4, 8, 8, 2, 2},
    {4, 1, 16, 8, 2, 4, 2}, {4, 1, 8, 8, 4, 4, 2}, {4, 1, 4, 8, 8, 2, 2}, {4, 1, 4, 8, 8, 4, 1},
    {4, 1, 4, 4, 16, 2, 2}, {4, 1, 4, 4, 16, 4, 1}, {4, 1, 2, 4, 32, 2, 1},
    // Too little work to pay for barriers.
    {4, 1, 16, 8, 1, 2, 0}, {2, 1, 16, 4, 4, 2, 0}, {4, 1, 4, 4, 16, 2, 0},
    {4, 1, 2, 4, 32, 2, 0}, {4, 1, 2, 2, 64, 2, 0}, {1, 1, 32, 1, 1, 1, 0},
    // A vector.
    {1, 1, 1, 2, 128, 3, 0}, {1, 1, 1, 8, 32, 4, 0}, {1, 1, 1, 32, 8, 4, 0},
};
// clang-format on

// A driver that runs work-groups as loops on a CPU is many times slower to compile barriers.
constexpr Tiling kTilingForCpu = {4, 1, 4, 4, 1, 1, 0};

double real(int64_t count) { return static_cast<double>(count); }

// In cycles of a multiprocessor that has four schedulers. It is either busy with its work-groups'
// instructions and memory, or waits for the loads of each step of those that are resident.
double estimate(const Tiling& t, const Product& product, int64_t words, const Device& device) {
  const int64_t groups = product.matrices * ceil_div(product.rows, t.rows()) *
                         ceil_div(product.columns, t.columns()) * t.parts;
  const double steps = real(ceil_div(ceil_div(words, t.step()), t.parts));
  const double turns = real(ceil_div(groups, device.compute_units));
  const double sums = real(t.each_rows * t.each_pieces * 4), warps = real(t.items()) / 32;
  const double reads = real(t.passes * (t.each_rows + 4 * t.each_pieces));
  const double moved = real((t.rows() + t.columns()) * t.step());
  const double loads = t.stages == 0 ? reads : moved / 4 / real(t.items());
  const double registers = 40 + 1.5 * sums + 5 * loads;
  const double resident = std::clamp(std::floor(65536 / registers / real(t.items())), 1.0, 16.0);

  const double issued = warps / 4 * (real(t.passes) * 4 * sums + reads + 14 * loads + 20);
  const double busy = std::max({issued, warps * reads * (t.stages == 0 ? 4 : 2), moved / 10});
  const double work = turns * (steps * busy + warps / 4 * (150 + 8 * sums));
  const double waits = std::ceil(turns / resident) * (steps * 600 + (t.slices > 1 ? 1100 : 800));
  const double partial = real(t.parts * product.node.result().type().elements());
  return std::hypot(work, waits) +
         (t.parts == 1 ? 0 : 5000 + partial / 3 / real(device.compute_units));
}

}  // namespace

int64_t Tiling::local_pieces() const {
  const int64_t stage = rows() * (step() / 4 + 1) + step() * columns() / 4;
  return std::max(stages * stage, slices == 1 ? 0 : items() * each_rows * each_pieces);
}

std::string Tiling::name() const {
  return formatted("{}x{}x{}/{} by {}x{}/{}{}", rows(), columns(), step(), parts, each_rows,
                   each_pieces * 4, slices, stages == 0 ? " direct" : "");
}

std::vector<Tiling> rank_tilings(const Product& product, int64_t words, const Device& device) {
  const auto piece_bytes = static_cast<int64_t>(4 * size_of(product.sum_dtype()));
  const int64_t max_parts = kMaxPartialSums / product.node.result().type().elements();
  std::vector<std::pair<double, Tiling>> ranked;
  if (device.kind == DeviceKind::kCpu) ranked.emplace_back(0, kTilingForCpu);
  for (Tiling tiling : kTilings) {
    const auto fits = [&] { return tiling.local_pieces() * piece_bytes <= device.local_bytes; };
    if (tiling.stages == 2 && !fits()) tiling.stages = 1;
    if (!fits() || tiling.items() > device.max_group) continue;
    ranked.emplace_back(estimate(tiling, product, words, device), tiling);

    // And the best split of its depth that leaves no part empty.
    const size_t whole = ranked.size();
    const int64_t steps = ceil_div(words, tiling.step());
    for (tiling.parts = 2; tiling.parts <= std::min({steps, max_parts, int64_t{32}});
         ++tiling.parts) {
      if (ceil_div(steps, ceil_div(steps, tiling.parts)) != tiling.parts) continue;
      const double cycles = estimate(tiling, product, words, device);
      if (ranked.size() == whole) ranked.emplace_back(cycles, tiling);
      if (cycles < ranked.back().first) ranked.back() = {cycles, tiling};
    }
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, Tiling>::first);
  std::vector<Tiling> tilings;
  for (size_t i = 0; i < std::min(ranked.size(), kOffered); ++i)
    tilings.push_back(ranked[i].second);
  return tilings;
}

}  // namespace twite::opencl
