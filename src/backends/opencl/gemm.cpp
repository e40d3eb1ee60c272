// Convolutions and matrix products of any numbers, in plain OpenCL.
#include <bit>
#include <cstring>

#include "backends/opencl/product_weights.h"
#include "backends/opencl/tiling.h"
#include "base/sizes.h"

namespace twite::opencl {
namespace {

// As [set, words of depth, columns], with zeros up to whole words and pieces.
Operand pack_weights(StepBuilder& step, const Product& product, bool quads) {
  const Value weights = product.node.operand(1);
  const int64_t word_depth = quads ? 4 : 1, pitch = round_up(product.columns, 4);
  const int64_t words = ceil_div(product.weight_depth, word_depth);
  const int64_t count = std::max<int64_t>(product.weight_sets * words * pitch, 1);
  const DType dtype = quads ? DType::kU32 : weights.dtype();
  const auto pack = [&](std::byte* packed) {
    const Tensor data = weights.constant()->load();
    const std::byte* from = data.bytes().data();
    const auto size = static_cast<int64_t>(size_of(data.dtype()));
    const auto flip = static_cast<std::byte>(sign_shift(product));
    std::memset(packed, 0, count * size_of(dtype));
    for_each_weight(product, [&](int64_t set, int64_t k, int64_t column, int64_t index) {
      if (quads) {
        packed[((set * words + k / 4) * pitch + column) * 4 + k % 4] = from[index] ^ flip;
      } else {
        std::memcpy(packed + ((set * words + k) * pitch + column) * size, from + index * size,
                    size);
      }
    });
  };
  return step.weights(dtype, count, key_of(product, quads ? "gemm quads" : "gemm words"), pack);
}

void add_weights(StepBuilder& step, Kernel& kernel, const Product& product, bool quads) {
  const Value weights = product.node.operand(1);
  if (weights.constant() && size_of(weights.dtype()) <= 4) {
    const int64_t pitch = round_up(product.columns, 4);
    const int64_t set_pitch = ceil_div(product.weight_depth, quads ? 4 : 1) * pitch;
    if (!std::in_range<int32_t>(product.weight_sets * set_pitch)) {
      unsupported("weights of {} are too large for a GPU kernel", weights.shape());
    }
    kernel.read("WEIGHTS", pack_weights(step, product, quads)).define("WEIGHT_LANES", 4);
    kernel.integer("SET_PITCH", set_pitch).integer("DEPTH_PITCH", pitch);
    return;
  }
  const bool has_pieces =
      product.depth_first && widest_lanes(product.columns, weights.dtype()) >= 4;
  kernel.read("WEIGHTS", step.input(weights)).define("WEIGHT_LANES", has_pieces ? 4 : 1);
  kernel.integer("SET_PITCH", product.weight_index(1, 0, 0));
  kernel.integer("DEPTH_PITCH", product.weight_index(0, 1, 0));
  kernel.integer("COLUMN_PITCH", product.weight_index(0, 0, 1));
}

void add_numbers(StepBuilder& step, Kernel& kernel, const Product& product, bool quads) {
  const Element& input = product.node.operand(0).element();
  const int lanes = std::min(widest_lanes(product.channels, input.dtype()), quads ? 16 : 4);
  kernel.define("QUADS", quads).define("INTEGERS", is_integer(input.dtype()));
  kernel.define("INPUT_LANES", lanes);
  if (is_float(input.dtype())) {
    kernel.define("INPUT_ZERO", 0);
    return;
  }
  add_zero_points(step, kernel, product, quads);
  if (!quads) return;
  kernel.include("dot").define("SIGN", is_unsigned(input.dtype()) ? "u" : "s");
  kernel.define("UNIT", lanes == 1 ? "uchar" : lanes == 2 ? "ushort" : "uint");
  kernel.define("INPUT_UNITS", ceil_div(lanes, 4));
}

void add_tiling(Kernel& kernel, const Product& product, const Tiling& tiling, int64_t words) {
  kernel.define("EACH_ROWS", tiling.each_rows).define("EACH_PIECES", tiling.each_pieces);
  kernel.define("DOWN", tiling.down).define("ACROSS", tiling.across);
  kernel.define("SLICES", tiling.slices).define("PASSES", tiling.passes);
  kernel.define("STAGES", tiling.stages).define("LOCAL_PIECES", tiling.local_pieces());
  // Many slices are added in two rounds, the first of which keeps more work-items busy.
  const auto sharers = static_cast<int64_t>(std::bit_floor(
      static_cast<uint64_t>(tiling.items() * 4 / (tiling.rows() * tiling.columns()))));
  kernel.define("FOLDED",
                tiling.slices > 16 && sharers > 1 ? std::min<int64_t>(sharers, 16) : tiling.slices);

  const int64_t row_tiles = ceil_div(product.rows, tiling.rows());
  const int64_t column_tiles = ceil_div(product.columns, tiling.columns());
  kernel.divisor("COLUMN_TILES", column_tiles).divisor("ROW_TILES", row_tiles);
  kernel.divisor("PARTS", tiling.parts);
  kernel.integer("PART_WORDS", round_up(ceil_div(words, tiling.parts), tiling.step()));
  const int64_t groups = product.matrices * tiling.parts * row_tiles * column_tiles;
  kernel.over({groups * tiling.items()}, {tiling.items()});
}

void configure(StepBuilder& step) {
  const Product product(step.node());
  const bool quads = takes_quads(product);
  const int64_t words = ceil_div(product.depth, quads ? 4 : 1);
  const std::vector<Tiling> tilings = rank_tilings(product, words, step.device());
  require(!tilings.empty(), "the device's work-groups are too small for a product");
  const Tiling& tiling = tilings[step.choose(static_cast<int>(tilings.size()))];

  Kernel kernel("gemm");
  Completion completion(step, product);
  product.add_to(step, kernel);
  completion.add_to(kernel, widest_lanes(product.columns, DType::kF32), tiling.parts);
  // A CPU takes its other tilings only in tests and under the tuner.
  const bool is_on_trial = step.device().kind == DeviceKind::kCpu && &tiling != tilings.data();
  kernel.define("LOOPS", is_on_trial ? "ROLLED" : "UNROLL");
  add_numbers(step, kernel, product, quads);
  add_weights(step, kernel, product, quads);
  add_tiling(kernel.include("pieces"), product, tiling, words);
  step.launch(std::move(kernel), "gemm " + tiling.name());
  completion.add_parts();
}

}  // namespace

const Operator kProduct = {is_product, refuse_product, configure};

}  // namespace twite::opencl
