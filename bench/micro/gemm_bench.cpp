// Times every matrix tile of every instruction set that this CPU has, on operands that stay cached.
#include <cstring>
#include <vector>

#include <benchmark/benchmark.h>

#include "backends/cpu/packing.h"
#include "base/buffer.h"
#include "twite/error.h"

namespace twite::cpu {
namespace {

void time_tile(benchmark::State& state, const GemmKernels& kernels, const GemmTile& tile) {
  const int64_t words = state.range(0), pixels = 8 * tile.rows,
                width = tile.vectors * kernels.lanes;
  const auto zeros = [](size_t bytes) {
    Buffer buffer(bytes);
    std::memset(buffer.data(), 0, bytes);
    return buffer;
  };
  const Buffer input = zeros(pixels * words * 4), output = zeros(pixels * width * 4);
  const Buffer panel = zeros((kIntegerHeaderRows + words) * width * 4), starts = zeros(width * 4);
  std::vector<ptrdiff_t> offsets;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) offsets.push_back(pixel * words * 4);
  std::vector<uint32_t> start_offsets(pixels);
  const Narrowing narrowing{.risky_count = Narrowing::kMany,
                            .start_offsets = start_offsets.data(),
                            .starts = starts.data()};
  const GemmTask task{
      .input = input.data(),
      .pixel_offsets = offsets.data(),
      .pixels = pixels,
      .run_offsets = offsets.data(),
      .runs = 1,
      .run_words = words,
      .panel = panel.data(),
      .output = output.data(),
      .output_stride = width * 4,
      .kind = kernels.word == Word::kFloat ? GemmOutput::kFloat : GemmOutput::kBytes,
      .float_range = {0, 6},
      .byte_range = {0, -128, 127},
      .narrowing = &narrowing,
      .channels = width};
  for ([[maybe_unused]] auto iteration : state) tile.run(task);
  const int64_t products = pixels * width * words * 4 / element_size(kernels.word);
  state.counters["multiply_adds"] = {static_cast<double>(products),
                                     benchmark::Counter::kIsIterationInvariantRate};
}

void add(Isa isa, std::string_view family, const GemmKernels& kernels) {
  std::vector<GemmTile> tiles(std::begin(kernels.tiles), std::end(kernels.tiles));
  tiles.push_back(kernels.one_row);
  for (const GemmTile& tile : tiles) {
    if (!tile.run) continue;
    const std::string title =
        formatted("{}/{}/{}x{}", name(isa), family, tile.rows, tile.vectors * kernels.lanes);
    benchmark::RegisterBenchmark(title.c_str(), time_tile, kernels, tile)
        ->ArgName("words")
        ->Arg(8)
        ->Arg(128);
  }
}

}  // namespace
}  // namespace twite::cpu

int main(int argc, char** argv) {
  using namespace twite::cpu;
  for (const twite::Isa isa : twite::all_isas()) {
    if (!supports(isa)) continue;
    add(isa, "float", kernels<FloatGemmKernels>(isa));
    add(isa, "integer", kernels<IntegerGemmKernels>(isa));
    add(isa, "narrow", kernels<NarrowGemmKernels>(isa));
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
