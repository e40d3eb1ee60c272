// The picture operator on one thread, from a 1920x1080 frame to normalised floats.
#include <benchmark/benchmark.h>

#include "twite/operator.h"
#include "twite/ops/picture.h"

namespace twite {
namespace {

using enum ops::Picture::Format;

void picture(benchmark::State& state) {
  const bool is_nv12 = state.range(0) != 0;
  const int64_t side = state.range(1);
  Request request{ops::Picture{{is_nv12 ? kNv12 : kRgb},
                               {.height = side, .width = side, .letterbox = state.range(2) != 0},
                               {.mean = {127.5F}, .deviation = {127.5F}}},
                  {{DType::kU8, {1080, 1920, is_nv12 ? 1 : 3}}}};
  if (is_nv12) request.inputs.emplace_back(DType::kU8, Shape{540, 960, 2});
  const Operator op = Operator::configure(Context({.threads = 1}), request);

  const std::vector<uint8_t> frame(size_t{1080} * 1920 * 3, 100);
  std::vector<ConstMemory> planes = {frame.data(), &frame[size_t{1080} * 1920]};
  planes.resize(op.inputs().size());
  std::vector<std::byte> result(op.outputs()[0].bytes()), scratch(op.scratch_bytes());
  const std::array<Memory, 1> outputs = {result.data()};
  while (state.KeepRunning()) op.run(planes, outputs, scratch.data());
}

BENCHMARK(picture)
    ->ArgNames({"nv12", "side", "letterbox"})
    ->ArgsProduct({{0, 1}, {224, 640}, {0, 1}})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace twite

BENCHMARK_MAIN();
