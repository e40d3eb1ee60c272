#include "backends/cpu/limits.h"

#include <chrono>
#include <cstring>

#include "backends/cpu/packing.h"
#include "base/buffer.h"

namespace twite::cpu {
namespace {

// The rate of body(task), which does `work`, when every thread repeats it until it has done about
// `enough`. The best of a few trials counts, since all that disturbs one slows it.
template <class Body>
double best_rate(ThreadPool& pool, int64_t work, int64_t enough, const Body& body) {
  using Clock = std::chrono::steady_clock;
  constexpr int kTrials = 6;
  const int64_t repeats = ceil_div(enough, work);
  auto best = Clock::duration::max();
  for (int trial = 0; trial < kTrials; ++trial) {
    const Clock::time_point start = Clock::now();
    pool.parallel_for(pool.size(), [&](int64_t task, int /*thread*/) {
      for (int64_t i = 0; i < repeats; ++i) body(task);
    });
    best = std::min(best, Clock::now() - start);
  }
  return static_cast<double>(work * repeats * pool.size()) /
         std::chrono::duration<double>(best).count();
}

// The main tile on zeros. It passes many times over one short run of words, so that neither
// fetching the input nor storing the sums counts.
double tile_rate(const GemmKernels& kernels, ThreadPool& pool) {
  constexpr int64_t kRuns = 8, kRunWords = 64, kTiles = 4;
  const GemmTile& tile = kernels.tiles[kernels.best_vectors - 1];
  const int64_t pixels = kTiles * tile.rows, row_bytes = int64_t{tile.vectors} * kernels.lanes * 4;
  const std::vector<ptrdiff_t> offsets(std::max(pixels, kRuns));
  std::vector<uint32_t> start_offsets(pixels);

  // Each thread has its zeros, then its output, then room for the narrow kernels' starts.
  const int64_t output = (kIntegerHeaderRows + kRuns * kRunWords) * row_bytes;
  const int64_t starts = output + pixels * row_bytes;
  const int64_t share = round_up(starts + int64_t{kStartVectors} * kernels.lanes * 4, kAlignment);
  const Buffer memory(share * pool.size());
  std::memset(memory.data(), 0, memory.size());

  const int64_t work = pixels * kRuns * kRunWords * row_bytes / element_size(kernels.word);
  return best_rate(pool, work, kernels.lanes << 19, [&](int64_t task) {
    std::byte* const own = memory.data() + task * share;
    GemmTask gemm{};
    gemm.input = gemm.panel = own;
    gemm.pixel_offsets = gemm.run_offsets = offsets.data();
    gemm.pixels = pixels;
    gemm.runs = kRuns;
    gemm.run_words = kRunWords;
    gemm.output = own + output;
    gemm.output_stride = row_bytes;
    gemm.channels = row_bytes / 4;
    const Narrowing narrowing{.risky_count = Narrowing::kMany,
                              .start_offsets = start_offsets.data(),
                              .starts = own + starts};
    gemm.narrowing = &narrowing;
    tile.run(gemm);
  });
}

std::vector<MachineLimits::Copy> copy_rates(ThreadPool& pool) {
  constexpr int64_t kSmallest = 32 << 10, kLargest = 8 << 20;
  const Buffer memory(kLargest);
  std::memset(memory.data(), 0, memory.size());
  std::vector<MachineLimits::Copy> copies;
  for (int64_t bytes = kSmallest; bytes <= kLargest; bytes *= 4) {
    const int64_t half = bytes / 2 / pool.size() / int64_t{kAlignment} * int64_t{kAlignment};
    if (half == 0) continue;
    copies.push_back({bytes, best_rate(pool, 2 * half, 2 << 20, [&](int64_t task) {
                        std::byte* const from = memory.data() + 2 * task * half;
                        std::memcpy(from + half, from, half);
                        asm volatile("" : : "r"(from) : "memory");  // Every repeat must happen.
                      })});
  }
  return copies;
}

}  // namespace

MachineLimits measure_limits(Isa isa, DType float_factors, ThreadPool& pool) {
  const auto& narrow = kernels<NarrowGemmKernels>(isa);
  const GemmKernels* rounded = rounding_kernels(float_factors);
  return {std::max(tile_rate(kernels<FloatGemmKernels>(isa), pool),
                   rounded ? tile_rate(*rounded, pool) : 0),
          std::max(tile_rate(kernels<IntegerGemmKernels>(isa), pool),
                   narrow.narrow ? tile_rate(narrow, pool) : 0),
          copy_rates(pool)};
}

}  // namespace twite::cpu
