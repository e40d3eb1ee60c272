// Products of a few rows with constant weights that were stored as small integers.
#include "backends/cpu/kernels/compressed.h"

#include <cmath>
#include <numeric>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/parallel.h"
#include "base/sizes.h"
#include "twite/ops/binary.h"
#include "twite/ops/convert.h"
#include "twite/ops/gather.h"
#include "twite/ops/matmul.h"
#include "twite/ops/movement.h"

namespace twite::cpu {
namespace {

constexpr int64_t kMaxRows = 4;  // More repay weights that are widened in advance.
constexpr int64_t kMinWeights = 1 << 13, kMinBlock = 16, kMaxTable = 1 << 11;

// Weights as (codes - zero) * scale, with a zero and a scale for each channel and block of depth.
struct Encoding {
  Constant::Ptr codes;
  Constant::Ptr zeros, scales;  // Null if the codes are quantized, and so have their own.
  int bits = 8;
  int64_t blocks = 1;
};

template <class T>
const T* derived_by(const Constant& constant) {
  return constant.derivation() ? constant.derivation()->op.as<T>() : nullptr;
}
const Constant::Ptr& source(const Constant& constant, size_t index = 0) {
  return constant.derivation()->operands[index];
}
bool is_plain(const ops::Binary* op, ops::Binary::Function function) {
  return op && op->function == function && op->clamp == Clamp{};
}

// The bits that hold floats which were looked up in a table of natural numbers, or else 0.
int bits_of(const Constant* codes) {
  while (derived_by<ops::Reshape>(*codes) || derived_by<ops::Slice>(*codes))
    codes = source(*codes).get();
  if (!derived_by<ops::Gather>(*codes) || source(*codes)->type().elements() > kMaxTable) return 0;
  int bits = 4;
  for (const double code : to_reals(source(*codes)->load())) {
    if (!(code >= 0 && code <= 255) || code != std::floor(code)) return 0;
    if (code > 15) bits = 8;
  }
  return bits;
}

std::optional<Encoding> encoding_of(const Constant& weights, bool channels_first) {
  if (derived_by<ops::Dequantize>(weights)) {
    const Element& element = source(weights)->type().element;
    const bool per_channel =
        !element.per_axis() || element.quantization()->axis == (channels_first ? 0 : 1);
    if (!is_byte(element.dtype()) || !per_channel) return std::nullopt;
    return Encoding{source(weights)};
  }
  if (!channels_first || !derived_by<ops::Reshape>(weights)) return std::nullopt;
  const Constant& reals = *source(weights);
  if (!is_plain(derived_by<ops::Binary>(reals), ops::Binary::Function::kMul)) return std::nullopt;
  const Constant& centred = *source(reals);
  if (!is_plain(derived_by<ops::Binary>(centred), ops::Binary::Function::kSub)) return std::nullopt;
  const Shape& shape = reals.type().shape;
  if (shape.size() != 3 || shape[0] != weights.type().shape[0] || shape[2] < kMinBlock)
    return std::nullopt;
  const Encoding encoding{source(centred), source(centred, 1), source(reals, 1),
                          bits_of(source(centred).get()), shape[1]};
  for (const Constant::Ptr& parameter : {encoding.zeros, encoding.scales}) {
    if (parameter->type().elements() != 1 && parameter->type().shape != shape.with(2, 1))
      return std::nullopt;
  }
  if (encoding.bits == 0 || encoding.codes->type().shape != shape) return std::nullopt;
  return encoding;
}

bool accepts(const Node& node) {
  const auto* op = node.as<ops::MatMul>();
  const Value weights = node.operand(1), bias = node.operand(2);
  return op && node.operand(0).dtype() == DType::kF32 && node.result().dtype() == DType::kF32 &&
         weights.dtype() == DType::kF32 && weights.constant() && weights.rank() == 2 &&
         (!bias || bias.constant()) && weights.type().elements() >= kMinWeights &&
         node.result().type().elements() <= kMaxRows * node.result().dim(-1) &&
         encoding_of(*weights.constant(), op->transpose_b);
}

struct Panels {
  int64_t width, channels, blocks, block, bits;

  int64_t count() const { return ceil_div(channels, width); }
  int64_t even_block() const { return round_up(block, 2); }
  int64_t block_bytes() const { return width * (8 + even_block() * bits / 8); }
  int64_t bytes() const { return 4 * width + blocks * block_bytes(); }  // Of one.

  // Codes are stored less `middle`, which makes them signed.
  template <class Code>
  void pack(const Encoding& encoding, const Tensor& codes, int middle, bool channels_first,
            std::byte* packed) const {
    const Element& element = codes.type.element;
    const auto reals = [](const Constant::Ptr& c) {
      return c ? to_reals(c->load()) : std::vector<double>();
    };
    const std::vector<double> zeros = reals(encoding.zeros), scales = reals(encoding.scales);
    const int64_t down = channels_first ? 1 : channels,
                  across = channels_first ? blocks * block : 1;
    for (int64_t i = 0; i < channels * blocks; ++i) {
      const int64_t c = i / blocks, b = i % blocks;
      const double zero = zeros.empty() ? element.zero_point(c) : zeros[i % zeros.size()];
      const double scale = scales.empty() ? element.scale(c) : scales[i % scales.size()];
      auto* const header =
          reinterpret_cast<float*>(packed + c / width * bytes() + 4 * width + b * block_bytes());
      header[c % width] = static_cast<float>(scale);
      header[width + c % width] = static_cast<float>((middle - zero) * scale);
      uint8_t* const column = reinterpret_cast<uint8_t*>(header + 2 * width) + c % width;
      const Code* const from = static_cast<const Code*>(codes.data) + c * across + b * block * down;
      for (int64_t k = 0; k < block; ++k) {
        const auto code = static_cast<uint8_t>(static_cast<int>(from[k * down]) - middle);
        bits == 8 ? column[k * width] = code : column[k / 2 * width] |= (code & 15U) << (k % 2 * 4);
      }
    }
  }
};

WeightCache::Data pack(const Node& node, const Encoding& encoding, const Panels& panels,
                       WeightCache& cache) {
  const bool channels_first = node.as<ops::MatMul>()->transpose_b;
  const Constant* bias = node.operand(2) ? node.operand(2).constant().get() : nullptr;
  const Digest key = node.operand(1)
                         .constant()
                         ->digest()
                         .with(bias ? bias->digest() : Digest{})
                         .with(formatted("compressed {} {}", panels.width, channels_first));
  return cache.get(key, checked_size(panels.bytes(), panels.count()), [&](std::byte* packed) {
    std::fill_n(packed, panels.count() * panels.bytes(), std::byte{});
    const Tensor biases = bias ? bias->load() : Tensor::zeros({DType::kF32, {panels.channels}});
    for (int64_t c = 0; c < panels.channels; c += panels.width) {
      std::copy_n(&biases.as<float>()[c], std::min(panels.width, panels.channels - c),
                  reinterpret_cast<float*>(packed + c / panels.width * panels.bytes()));
    }
    const Tensor codes = encoding.codes->load();
    const int middle = 1 << (encoding.bits - 1);
    if (codes.dtype() == DType::kI8)
      return panels.pack<int8_t>(encoding, codes, 0, channels_first, packed);
    if (codes.dtype() == DType::kU8)
      return panels.pack<uint8_t>(encoding, codes, middle, channels_first, packed);
    panels.pack<float>(encoding, codes, middle, channels_first, packed);
  });
}

// As CompressedTask::input.
void stage(const float* from, int64_t blocks, const Panels& panels, float* to) {
  for (; blocks > 0; --blocks, from += panels.block, to += panels.even_block() + 1) {
    to[panels.even_block() - 1] = 0;
    std::copy_n(from, panels.block, to);
    to[panels.even_block()] = std::reduce(from, from + panels.block);
  }
}

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  const auto& op = *node.as<ops::MatMul>();
  const auto& table = kernels<CompressedKernels>(isa);
  const Encoding encoding = *encoding_of(*node.operand(1).constant(), op.transpose_b);
  const Panels panels{int64_t{kCompressedVectors} * table.lanes, node.result().dim(-1),
                      encoding.blocks, node.operand(0).dim(-1) / encoding.blocks, encoding.bits};
  const int64_t rows = node.result().type().elements() / panels.channels;
  Step step{formatted("gemv_w{}", encoding.bits), {&node}, {node.operand(0)}, node.results()};
  step.scratch_bytes =
      checked_size(rows * panels.blocks * (panels.even_block() + 1) * sizeof(float));
  step.run = [=, epilogue = Epilogue(step, lowering, isa), range = float_range(op.clamp),
              packed = pack(node, encoding, panels, lowering.weights),
              multiply = encoding.bits == 8 ? table.bytes : table.nibbles](const KernelArgs& args) {
    auto* const staged = reinterpret_cast<float*>(args.scratch);
    stage(args.input<float>(0), rows * panels.blocks, panels, staged);
    const int64_t channels = panels.channels,
                  work = 2 * rows * channels * panels.blocks * panels.block;
    parallel_ranges(args.pool, channels, panels.width, work, [&](int64_t first, int64_t last, int) {
      for (int64_t c = first; c < last; c += panels.width) {
        multiply({staged, packed.get() + c / panels.width * panels.bytes(),
                  args.output<float>() + c, channels, rows, last - c, panels.blocks,
                  panels.even_block(), range});
      }
      epilogue.apply(args, {args.outputs[0], channels, 0, rows, first, last - first});
    });
  };
  return step;
}

}  // namespace

const Operator kCompressedProduct{accepts, configure};

}  // namespace twite::cpu
