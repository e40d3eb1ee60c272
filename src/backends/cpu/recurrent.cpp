// LSTM and GRU layers as steps.
#include "twite/ops/recurrent.h"

#include <cstring>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/kernels/recurrent.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/parallel.h"
#include "base/sizes.h"

namespace twite::cpu {
namespace {

struct Cells {
  Cells(const Node& node, Isa isa)
      : gates(node.as<ops::Lstm>() ? 4 : 3),
        lanes(kernels<RecurrentKernels>(isa).lanes),
        steps(node.result().dim(0)),
        sequences(node.result().dim(1)),
        width(node.result().dim(2)),
        padded(round_up(width, lanes)) {}

  int64_t state_size() const { return sequences * padded; }
  int64_t packed_size() const { return padded * (1 + width) * gates; }

  // As CellStep::weights. The bias may be null.
  void pack(const float* weights, const float* bias, float* to) const {
    std::fill_n(to, packed_size(), 0.0F);
    for (int64_t row = 0; row < gates * width; ++row, weights += width) {
      const int64_t unit = row % width, stride = gates * lanes;
      float* column = to + unit / lanes * (1 + width) * stride + row / width * lanes + unit % lanes;
      if (bias) *column = bias[row];
      for (int64_t k = 0; k < width; ++k) column[(1 + k) * stride] = weights[k];
    }
  }

  void pad(const float* from, float* to) const {
    if (padded > width) std::fill_n(to, state_size(), 0.0F);
    copy_state(from, width, to, padded);
  }
  void unpad(const float* from, float* to) const { copy_state(from, padded, to, width); }
  void copy_state(const float* from, int64_t from_stride, float* to, int64_t to_stride) const {
    if (padded == width) return void(std::copy_n(from, state_size(), to));
    for (int64_t i = 0; i < sequences; ++i) {
      std::copy_n(from + i * from_stride, width, to + i * to_stride);
    }
  }

  int64_t gates, lanes, steps, sequences, width, padded;
};

bool accepts(const Node& node) {
  return (node.as<ops::Lstm>() || node.as<ops::Gru>()) && node.result().dtype() == DType::kF32;
}

// Null unless the weights, and a GRU's bias, are constant.
WeightCache::Data pack_constants(const Node& node, const Cells& cells, WeightCache& cache) {
  const bool has_bias = node.as<ops::Gru>() != nullptr;
  const Constant::Ptr weights = node.operand(1).constant();
  const Constant::Ptr bias = has_bias ? node.operand(3).constant() : nullptr;
  if (!weights || (has_bias && !bias)) return nullptr;
  const Digest key =
      weights->digest().with(bias ? bias->digest() : Digest{}).with("cells").with(cells.lanes);
  return cache.get(key, checked_size(cells.packed_size() * sizeof(float)), [&](std::byte* to) {
    cells.pack(weights->load().as<float>().data(), bias ? bias->load().as<float>().data() : nullptr,
               reinterpret_cast<float*>(to));
  });
}

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  enum Input : uint8_t { kProjected, kHidden, kCellOrBias, kWeights };
  const auto* lstm = node.as<ops::Lstm>();
  const Cells cells(node, isa);
  const auto& table = kernels<RecurrentKernels>(isa);
  WeightCache::Data packed = pack_constants(node, cells, lowering.weights);
  Step step{lstm ? "lstm f32" : "gru f32",
            {&node},
            {node.operand(0), node.operand(2), node.operand(3)},
            node.results()};
  if (!packed) step.inputs.push_back(node.operand(1));
  step.scratch_bytes =
      checked_size((3 * cells.state_size() + (packed ? 0 : cells.packed_size())) * sizeof(float));
  step.run = [cells, packed = std::move(packed), has_cell = lstm != nullptr,
              kernel = lstm ? table.lstm : table.gru,
              reverse = lstm ? lstm->reverse : node.as<ops::Gru>()->reverse,
              range = float_range(lstm ? lstm->cell_clamp : Clamp{})](const KernelArgs& args) {
    const int64_t size = cells.state_size(), outputs = cells.sequences * cells.width;
    auto* const cell = reinterpret_cast<float*>(args.scratch);
    float *hidden = cell + size, *next = hidden + size, *const own = next + size;
    const auto* weights = packed ? reinterpret_cast<const float*>(packed.get()) : own;
    if (!packed) {
      cells.pack(args.input<float>(kWeights), has_cell ? nullptr : args.input<float>(kCellOrBias),
                 own);
    }
    cells.pad(args.input<float>(kHidden), hidden);
    if (has_cell) cells.pad(args.input<float>(kCellOrBias), cell);
    const int64_t blocks = cells.padded / cells.lanes;
    const int64_t work = cells.packed_size() * std::max<int64_t>(cells.sequences, 4) / 2;
    for (int64_t i = 0; i < cells.steps; ++i, std::swap(hidden, next)) {
      const int64_t at = (reverse ? cells.steps - 1 - i : i) * outputs;
      const CellStep now{weights,
                         args.input<float>(kProjected) + at * cells.gates,
                         hidden,
                         next,
                         cell,
                         args.output<float>() + at,
                         cells.sequences,
                         cells.width,
                         cells.padded,
                         range};
      parallel_ranges(args.pool, blocks, 1, work, [&](int64_t first, int64_t last, int /*thread*/) {
        kernel(now, first, last);
      });
    }
    if (has_cell) cells.unpad(cell, args.output<float>(1));
  };
  return step;
}

}  // namespace

const Operator kRecurrent{accepts, configure};

}  // namespace twite::cpu
