// Convolutions and matrix products on tensor cores, where the weights are constant.
#include <bit>
#include <numeric>

#include "backends/opencl/product_weights.h"
#include "backends/opencl/tensor_tiling.h"
#include "base/sizes.h"

namespace twite::opencl {
namespace {

bool suits(const Product& product, const Features& features) {
  if (product.transposed || product.depth == 0 || !product.node.operand(1).constant()) return false;
  if (product.node.operand(0).dtype() == DType::kF16) return features.mma_f16;
  return features.mma_int8 && takes_quads(product);
}

// [set][block of columns][step][tile][MMA][lane][word], with zeros past the ends.
template <class T>
void pack(const Product& product, int64_t tiles, const void* data, void* packed) {
  const auto* weights = static_cast<const T*>(data);
  auto* to = static_cast<T*>(packed);
  const int32_t flip = sign_shift(product);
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
          *to++ = is_there ? static_cast<T>(weights[product.weight_index(set, k, column)] ^ flip)
                           : T{0};
        }
      }
    }
  }
}

Operand packed_weights(StepBuilder& step, const Product& product, int64_t tiles) {
  const Constant& weights = *product.node.operand(1).constant();
  const Digest key = key_of(product, "tensor fragments").with(tiles).with(product.depth);
  return step.weights(DType::kU8, packed_bytes(product, tiles), key, [&](std::byte* to) {
    const Tensor loaded = weights.load();
    (size_of(loaded.dtype()) == 1 ? pack<uint8_t> : pack<uint16_t>)(product, tiles, loaded.data,
                                                                    to);
  });
}

void configure(StepBuilder& step) {
  const Product product(step.node());
  std::vector<TensorTiling> tilings;
  if (suits(product, step.features())) {
    tilings = rank_tensor_tilings(product, step.device(), step.features());
  }
  if (tilings.empty()) return kProduct.configure(step);
  const TensorTiling tiling = tilings[step.choose(static_cast<int>(tilings.size()))];

  Kernel kernel("tensor_product");
  const DType dtype = step.node().operand(0).dtype();
  if (is_integer(dtype)) {
    kernel.include("dot").define("MMA_SIGNS(f)", is_unsigned(dtype) ? "f(s, u)" : "f(s, s)");
    add_zero_points(step, kernel, product, true);
  }
  kernel.include("mma");
  product.add_to(step, kernel);
  kernel.read("WEIGHTS", packed_weights(step, product, tiling.column_tiles));
  kernel.define("ROW_TILES", tiling.row_tiles).define("COLUMN_TILES", tiling.column_tiles);
  kernel.define("ROW_WARPS", tiling.row_warps);
  kernel.define("DEPTH_WARPS", tiling.depth_warps);
  kernel.define("AHEAD", tiling.ahead);
  constexpr std::string_view kPieces[] = {"uchar", "ushort", "uint", "uint2", "uint4"};
  const size_t piece_bytes = widest_lanes(product.channels, dtype) * size_of(dtype);
  kernel.define("PIECE_TYPE", kPieces[std::countr_zero(piece_bytes)]);
  kernel.integer("STEPS", depth_steps(product));

  const int64_t row_groups = ceil_div(product.rows, tiling.rows());
  const int64_t blocks = ceil_div(product.columns, tiling.columns());
  const int64_t group = tiling.warps() * kWarpLanes;
  kernel.divisor("ROW_GROUPS", row_groups).divisor("BLOCKS", blocks);
  kernel.over({product.matrices * row_groups * blocks * group}, {group});

  const auto lanes = static_cast<int>(std::gcd(product.columns, 2 * tiling.column_tiles));
  Completion(step, product).add_to(kernel, lanes);
  step.launch(std::move(kernel), "tensor gemm " + tiling.name());
}

}  // namespace

const Operator kTensorProduct = {is_product, refuse_product, configure};

}  // namespace twite::opencl
