// Convolutions and matrix products on tensor cores, where the weights are constant.
#include <numeric>

#include "backends/opencl/tensor_tiling.h"
#include "base/buffer.h"

namespace twite::opencl {
namespace {

bool covers(const Node& node) {
  return is_product(node) && node.operand(0).dtype() == DType::kF16 && node.operand(1).constant();
}

// [set][block of columns][step][tile][MMA][lane][word], with zeros past the ends.
template <class T>
void pack(const Product& product, int64_t tiles, const T* weights, T* to) {
  constexpr int64_t kWord = 4 / sizeof(T);
  const int64_t blocks = ceil_div(product.columns, 16 * tiles), steps = depth_steps(product);
  for (int64_t matrix = 0; matrix < product.weight_sets * blocks; ++matrix) {
    const int64_t set = matrix / blocks, block = matrix % blocks;
    for (int64_t fragment = 0; fragment < steps * tiles * 2; ++fragment) {
      const int64_t step = fragment / (2 * tiles), tile = fragment / 2 % tiles, mma = fragment % 2;
      for (int64_t i = 0; i < 4 * kWarpLanes; ++i) {
        const int64_t lane = i / 4, word = i % 4;
        const int64_t column = ((block * 8 + lane / 4) * tiles + tile) * 2 + word % 2;
        const int64_t first = (step * 16 + lane % 4 * 4 + mma * 2 + word / 2) * kWord;
        for (int64_t k = first; k < first + kWord; ++k) {
          const bool is_there = column < product.columns && k < product.depth;
          *to++ = is_there ? weights[product.weight_index(set, k, column)] : T{0};
        }
      }
    }
  }
}

Operand packed_weights(StepBuilder& step, const Product& product, int64_t tiles) {
  const Constant& weights = *product.node.operand(1).constant();
  Digest key = weights.digest().with("tensor_product");
  for (const int64_t size : {tiles, product.columns, product.depth, int64_t{product.depth_first}}) {
    key = key.with(size);
  }
  const int64_t fragments = product.weight_sets * ceil_div(product.columns, 16 * tiles) *
                            depth_steps(product) * 2 * tiles;
  return step.weights(DType::kU8, fragments * kFragmentBytes, key, [&](std::byte* to) {
    const Tensor loaded = weights.load();
    pack(product, tiles, static_cast<const uint16_t*>(loaded.data),
         reinterpret_cast<uint16_t*>(to));
  });
}

void configure(StepBuilder& step) {
  const Product product(step.node());
  std::vector<TensorTiling> tilings;
  if (step.features().mma_f16 && !product.transposed && product.depth > 0) {
    tilings = rank_tensor_tilings(product, step.device(), step.features());
  }
  if (tilings.empty()) return kProduct.configure(step);
  const TensorTiling tiling = tilings[step.choose(static_cast<int>(tilings.size()))];

  Kernel kernel("tensor_product");
  kernel.include("mma");
  product.add_to(step, kernel);
  kernel.read("WEIGHTS", packed_weights(step, product, tiling.column_tiles));
  kernel.define("ROW_TILES", tiling.row_tiles).define("COLUMN_TILES", tiling.column_tiles);
  kernel.define("A_TILES", "COLUMN_TILES").define("B_TILES", "ROW_TILES");
  kernel.define("ROW_WARPS", tiling.row_warps).define("COLUMN_WARPS", tiling.column_warps);
  kernel.define("DEPTH_WARPS", tiling.depth_warps);
  kernel.define("STAGES", tiling.stages).define("AHEAD", tiling.ahead);
  kernel.define("PIECE", widest_lanes(product.channels, DType::kF16));
  kernel.integer("STEPS", depth_steps(product));
  kernel.integer("BLOCKS", ceil_div(product.columns, 16 * tiling.column_tiles));

  const int64_t row_groups = ceil_div(product.rows, tiling.rows());
  const int64_t column_groups = ceil_div(product.columns, tiling.columns());
  const int64_t group = tiling.warps() * kWarpLanes;
  kernel.divisor("ROW_GROUPS", row_groups).divisor("COLUMN_GROUPS", column_groups);
  kernel.over({product.matrices * row_groups * column_groups * group}, {group});

  const auto lanes = static_cast<int>(std::gcd(product.columns, 2 * tiling.column_tiles));
  Completion(step, product).add_to(kernel, lanes);
  step.launch(std::move(kernel), "tensor gemm " + tiling.name());
}

}  // namespace

const Operator kTensorProduct = {covers, refuse_product, configure};

}  // namespace twite::opencl
