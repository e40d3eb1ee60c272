// The Fourier transform as a step, with a signal in each lane.
#include "twite/ops/fourier.h"

#include <numbers>

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/fourier.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/parallel.h"
#include "base/portable_math.h"
#include "base/sizes.h"

namespace twite::cpu {
namespace {

constexpr int64_t kMaxLength = 1 << 16;  // Scratch holds a vector's worth of signals twice.

bool accepts(const Node& node) {
  return node.as<ops::Fourier>() && node.result().dtype() == DType::kF32 &&
         node.result().dim(-2) <= kMaxLength;
}

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  const auto& table = kernels<FourierKernels>(isa);
  const bool inverse = node.as<ops::Fourier>()->inverse;
  const int64_t n = node.result().dim(-2), signals = node.result().type().elements() / (2 * n);
  const int64_t lanes = table.lanes, signal_bytes = 8 * n, bytes = signal_bytes * lanes;
  const double turn = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(n);
  std::vector<float> roots;
  for (int64_t k = 0; k < n; ++k) {
    roots.push_back(static_cast<float>(portable::cos(turn * static_cast<double>(k))));
    roots.push_back(static_cast<float>(portable::sin(turn * static_cast<double>(k))));
  }

  Step step{"fourier f32", {&node}, node.operands(), node.results()};
  step.in_place = {0};
  step.scratch_bytes = checked_size(2 * bytes, lowering.threads);
  step.run = [=, roots = std::move(roots), transform = table.transform,
              copy = kernels<CopyKernels>(isa).by_size[2]](const KernelArgs& args) {
    const auto body = [&](int64_t first, int64_t last, int thread) {
      std::byte* const buffer = args.scratch + 2 * bytes * thread;
      for (; first < last; first += lanes) {
        const int64_t count = std::min(lanes, last - first), offset = first * signal_bytes;
        if (count < lanes) std::fill_n(buffer, bytes, std::byte{});
        copy({buffer,
              args.input<std::byte>(0) + offset,
              nullptr,
              {},
              {2 * n, 4 * lanes, 4},
              {count, 4, signal_bytes}});
        const float* result =
            transform(n, roots.data(), inverse ? 1 / static_cast<float>(n) : 1,
                      reinterpret_cast<float*>(buffer), reinterpret_cast<float*>(buffer + bytes));
        copy({args.output<std::byte>() + offset,
              reinterpret_cast<const std::byte*>(result),
              nullptr,
              {},
              {count, signal_bytes, 4},
              {2 * n, 4, 4 * lanes}});
      }
    };
    parallel_ranges(args.pool, signals, lanes, 8 * signals * signal_bytes, body);
  };
  return step;
}

}  // namespace

const Operator kFourier{accepts, configure};

}  // namespace twite::cpu
