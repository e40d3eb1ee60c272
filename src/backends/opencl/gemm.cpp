// Convolutions and matrix products of any numbers, in plain OpenCL.
#include <bit>
#include <cstring>

#include "backends/opencl/tiling.h"
#include "base/buffer.h"

namespace twite::opencl {
namespace {

// Bytes go four to a word if their weights can be laid out for it beforehand.
bool takes_quads(const Product& product) {
  const Value input = product.node.operand(0), weights = product.node.operand(1);
  return size_of(input.dtype()) == 1 && size_of(weights.dtype()) == 1 && weights.constant() &&
         product.sum_dtype() == DType::kU32 && !product.transposed &&
         product.weight_sets == product.groups;
}

// What makes the weights of quads signed.
int32_t sign_shift(const Product& product) {
  return is_unsigned(product.node.operand(1).dtype()) ? 128 : 0;
}

Digest key_of(const Product& product, std::string_view purpose) {
  const Digest& weights = product.node.operand(1).constant()->digest();
  return weights.with(purpose).with(product.weight_sets).with(product.depth_first);
}

// Calls visit(set, k, column, index) for each weight, in an order that is kind to the cache.
template <class Visit>
void for_each_weight(const Product& product, const Visit& visit) {
  constexpr int64_t kBlock = 16;
  for (int64_t set = 0; set < product.weight_sets; ++set) {
    for (int64_t first = 0; first < product.columns; first += kBlock) {
      for (int64_t k = 0; k < product.weight_depth; ++k) {
        for (int64_t column = first; column < std::min(first + kBlock, product.columns); ++column) {
          visit(set, k, column, product.weight_index(set, k, column));
        }
      }
    }
  }
}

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

// Quads sum inputs as they are stored. A column starts from what takes their zero point out.
Operand input_offsets(StepBuilder& step, const Product& product, int64_t count) {
  const Value weights = product.node.operand(1);
  const int32_t zero = product.node.operand(0).element().zero_point();
  const auto compute = [&](std::byte* table) {
    const std::vector<int64_t> values = to_integers(weights.constant()->load());
    std::vector<uint32_t> offsets(count);
    for_each_weight(product, [&](int64_t set, int64_t /*k*/, int64_t column, int64_t index) {
      const int64_t channel = set * product.columns + column;
      offsets[channel] -=
          static_cast<uint32_t>(zero * (values[index] - weights.element().zero_point(channel)));
    });
    std::memcpy(table, offsets.data(), offsets.size() * sizeof(uint32_t));
  };
  const Digest key = key_of(product, "gemm offsets").with(to_string(weights.element())).with(zero);
  return step.weights(DType::kU32, count, key, compute);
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
  kernel.integer("INPUT_ZERO", input.zero_point());
  std::vector<int32_t> zeros(product.node.result().dim(-1) + 3);
  for (int64_t c = 0; c < std::ssize(zeros) - 3; ++c) {
    zeros[c] = product.node.operand(1).element().zero_point(c) - (quads ? sign_shift(product) : 0);
  }
  if (std::ranges::count(zeros, 0) != std::ssize(zeros))
    kernel.read("WEIGHT_ZEROS", step.table(zeros));
  if (!quads) return;
  kernel.include("dot").define("SIGN", is_unsigned(input.dtype()) ? "u" : "s");
  kernel.define("UNIT", lanes == 1 ? "uchar" : lanes == 2 ? "ushort" : "uint");
  kernel.define("INPUT_UNITS", ceil_div(lanes, 4));
  kernel.read("OFFSETS", input_offsets(step, product, std::ssize(zeros)));
}

void add_tiling(Kernel& kernel, const Product& product, const Tiling& tiling, int64_t words) {
  kernel.define("EACH_ROWS", tiling.each_rows).define("EACH_PIECES", tiling.each_pieces);
  kernel.define("DOWN", tiling.down).define("ACROSS", tiling.across);
  kernel.define("SLICES", tiling.slices).define("PASSES", tiling.passes);
  kernel.define("STAGES", tiling.stages).define("LOCAL_PIECES", tiling.local_pieces());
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
