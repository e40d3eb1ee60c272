// Functions of one or two elements, and conversions, as steps.
#include "backends/cpu/elementwise.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/strided.h"
#include "ops/quantized.h"
#include "twite/ops/binary.h"
#include "twite/ops/convert.h"
#include "twite/ops/unary.h"

namespace twite::cpu {
namespace {

constexpr int64_t kCacheLine = kAlignment;

// `cost` is the work of one element, as parallel_ranges counts it.
Step map_step(const Node& node, const Lowering& lowering, Isa isa, std::string name,
              MapKernel kernel, MapParameters parameters, int64_t cost, Tensor table = {}) {
  Step step{std::move(name), {&node}, {}, node.results()};
  const StridedLoops loops(step, lowering, isa, {node.operand(0)}, cost, Columns::kDense);
  if (size_of(node.operand(0).dtype()) == size_of(node.result().dtype())) step.in_place = {0};
  parameters.table = static_cast<const uint8_t*>(table.data);
  step.run = [=, owner = std::move(table)](const KernelArgs& args) {
    loops.run(args, [&](const Box& box) {
      for (ptrdiff_t p = 0; p < box.planes.count; ++p) {
        for (ptrdiff_t r = 0; r < box.rows.count; ++r) {
          const Box row = advanced(advanced(box, box.planes, p), box.rows, r);
          kernel(parameters, row.a, row.to, row.columns.count);
        }
      }
    });
  };
  return step;
}

MapKernel unary_kernel(ops::Unary::Function function, Isa isa) {
  using enum ops::Unary::Function;
  const auto& k = kernels<UnaryKernels>(isa);
  const std::pair<ops::Unary::Function, MapKernel> known[] = {{kAbs, k.abs},
                                                              {kNeg, k.neg},
                                                              {kSign, k.sign},
                                                              {kClamp, k.clamp},
                                                              {kFloor, k.floor},
                                                              {kCeil, k.ceil},
                                                              {kRound, k.round},
                                                              {kReciprocal, k.reciprocal},
                                                              {kSqrt, k.sqrt},
                                                              {kRsqrt, k.rsqrt},
                                                              {kExp, k.exp},
                                                              {kLog, k.log},
                                                              {kErf, k.erf},
                                                              {kTanh, k.tanh},
                                                              {kSigmoid, k.sigmoid},
                                                              {kSoftplus, k.softplus},
                                                              {kSwish, k.swish},
                                                              {kGelu, k.gelu},
                                                              {kGeluTanh, k.gelu_tanh},
                                                              {kElu, k.elu},
                                                              {kLeakyRelu, k.leaky_relu},
                                                              {kHardSigmoid, k.hard_sigmoid},
                                                              {kHardSwish, k.hard_swish},
                                                              {kSin, k.sin},
                                                              {kCos, k.cos}};
  for (const auto& [candidate, kernel] : known) {
    if (candidate == function) return kernel;
  }
  return nullptr;
}

bool accepts_unary(const Node& node) {
  const auto* op = node.as<ops::Unary>();
  return op && node.operand(0).dtype() == DType::kF32 && node.result().dtype() == DType::kF32 &&
         unary_kernel(op->function, Isa::kScalar);
}

Step configure_unary(const Node& node, Lowering& lowering, Isa isa) {
  const auto& op = *node.as<ops::Unary>();
  return map_step(node, lowering, isa, formatted("{} f32", to_string(op.function)),
                  unary_kernel(op.function, isa), {op.alpha, op.beta}, 8);
}

bool accepts_lookup(const Node& node) {
  if (node.as<ops::Unary>()) {
    return (is_quantized_byte(node.operand(0)) && is_quantized_byte(node.result())) ||
           are_int16({node.operand(0), node.result()});
  }
  return node.as<ops::Lookup>() && node.operand(1).constant() &&
         !node.operand(0).element().per_axis() && node.operand(0) != node.operand(1) &&
         is_byte(node.operand(0).dtype()) && is_byte(node.result().dtype());
}

// The node's result for each bit pattern of an int16.
Tensor int16_table(const Node& node) {
  const Tensor patterns({node.operand(0).element(), {1 << 16}});
  for (uint16_t bits = 0; int16_t& x : patterns.as<int16_t>()) x = static_cast<int16_t>(bits++);
  const ConstView view = patterns;
  return compute(node.op(), {&view, 1})[0];
}

void look_up_int16(const MapParameters& parameters, const void* from, void* to, ptrdiff_t count) {
  const auto* table = reinterpret_cast<const int16_t*>(parameters.table);
  const auto* x = static_cast<const uint16_t*>(from);
  std::transform(x, x + count, static_cast<int16_t*>(to), [=](uint16_t i) { return table[i]; });
}

Step configure_lookup(const Node& node, Lowering& lowering, Isa isa) {
  if (node.result().dtype() == DType::kI16) {
    return map_step(node, lowering, isa, "lookup", look_up_int16, {}, 8, int16_table(node));
  }
  return map_step(node, lowering, isa, "lookup", kernels<ConvertKernels>(isa).lookup, {}, 4,
                  *tabulate(node, node.operand(0)));
}

bool accepts_quantization(const Node& node) {
  if (!node.as<ops::Quantize>() && !node.as<ops::Dequantize>()) return false;
  const Value x = node.operand(0), y = node.result();
  if (y.dtype() == DType::kF32) return is_quantized_byte(x) || are_int16({x});
  if (x.dtype() == DType::kF32) return is_quantized_byte(y) || are_int16({y});
  return (is_quantized_byte(x) && is_quantized_byte(y)) || are_int16({x, y});
}

Step configure_quantization(const Node& node, Lowering& lowering, Isa isa) {
  const Element &from = node.operand(0).element(), &to = node.result().element();
  const auto& all = kernels<ConvertKernels>(isa);
  const auto& k = is_byte(from.dtype()) || is_byte(to.dtype()) ? all.bytes : all.int16;
  if (to.dtype() == DType::kF32) {
    return map_step(node, lowering, isa, "dequantize", k.dequantize,
                    {.input = byte_operand(from, from.scale())}, 4);
  }
  if (from.dtype() == DType::kF32) {
    return map_step(node, lowering, isa, "quantize", k.quantize,
                    {.alpha = to.scale(), .output = byte_range(to)}, 8);
  }
  return map_step(
      node, lowering, isa, "requantize", k.requantize,
      {.input = byte_operand(from, rescale_multiplier(from, to)), .output = byte_range(to)}, 2);
}

// An f16. Conversions round to nearest even, and choose among results rather than branch.
struct Half {
  Half() = default;
  explicit Half(float x) {
    const auto all = std::bit_cast<uint32_t>(x);
    const uint32_t size = all & 0x7FFF'FFFFU;
    const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F);
    const uint32_t normal = (size - kRebias + 0xFFFU + (size >> 13U & 1U)) >> 13U;
    const uint32_t number = size < 0x3880'0000U ? subnormal & 0x7FFU : std::min(normal, 0x7C00U);
    bits = static_cast<uint16_t>((all >> 16U & 0x8000U) | (size > 0x7F80'0000U ? 0x7E00U : number));
  }
  explicit operator float() const {
    const uint32_t size = bits & 0x7FFFU;
    const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(size) * 0x1p-24F);
    const uint32_t normal = (size << 13U) + (size < 0x7C00U ? kRebias : 2 * kRebias);
    return std::bit_cast<float>((bits & 0x8000U) << 16U | (size < 0x400U ? subnormal : normal));
  }

  static constexpr uint32_t kRebias = (127U - 15U) << 23U;
  uint16_t bits;
};

template <class To, class From>
To converted(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
    if (!(x > static_cast<From>(Limits::min()))) return std::isnan(x) ? To{} : Limits::min();
  }
  return static_cast<To>(x);
}

// Whole blocks go through a local array, which lets the compiler use vectors.
template <class To, class From>
void cast(const MapParameters& /*parameters*/, const void* from, void* to, ptrdiff_t count) {
  constexpr ptrdiff_t kBlock = 16;
  const auto* x = static_cast<const std::byte*>(from);
  auto* y = static_cast<std::byte*>(to);
  for (ptrdiff_t i = 0; i < count; i += kBlock) {
    From in[kBlock] = {};
    To out[kBlock];
    const bool whole = i + kBlock <= count;
    whole ? std::memcpy(in, x + i * sizeof(From), sizeof in)
          : std::memcpy(in, x + i * sizeof(From), (count - i) * sizeof(From));
    std::transform(in, in + kBlock, out, converted<To, From>);
    whole ? std::memcpy(y + i * sizeof(To), out, sizeof out)
          : std::memcpy(y + i * sizeof(To), out, (count - i) * sizeof(To));
  }
}

template <class... Numbers>
MapKernel cast_among(DType from, DType to) {
  MapKernel kernel = nullptr;
  const auto try_from = [&]<class From>(From) {
    ((kernel =
          from == dtype_of<From>() && to == dtype_of<Numbers>() ? cast<Numbers, From> : kernel),
     ...);
  };
  (try_from(Numbers{}), ...);
  return kernel;
}

MapKernel cast_kernel(const Node& node) {
  const std::pair types(node.operand(0).dtype(), node.result().dtype());
  if (types == std::pair(DType::kF16, DType::kF32)) return cast<float, Half>;
  if (types == std::pair(DType::kF32, DType::kF16)) return cast<Half, float>;
  return cast_among<float, uint8_t, int8_t, int32_t, int64_t>(node.operand(0).dtype(),
                                                              node.result().dtype());
}

bool accepts_cast(const Node& node) { return node.as<ops::Cast>() && cast_kernel(node); }

Step configure_cast(const Node& node, Lowering& lowering, Isa isa) {
  return map_step(node, lowering, isa, "cast", cast_kernel(node), {}, 8);
}

BinaryKernel binary_kernel(const Node& node, Isa isa) {
  const auto& table = kernels<BinaryKernels>(isa);
  const Value a = node.operand(0), b = node.operand(1), y = node.result();
  const bool floats = a.dtype() == DType::kF32 && y.dtype() == DType::kF32;
  const bool bytes = is_quantized_byte(a) && is_quantized_byte(b) && is_quantized_byte(y);
  if (!floats && !bytes && !are_int16({a, b, y})) return nullptr;
  const BinaryKernels::Functions& k = floats ? table.floats : bytes ? table.bytes : table.int16;
  switch (node.as<ops::Binary>()->function) {
    using enum ops::Binary::Function;
    case kAdd:
      return k.add;
    case kSub:
      return k.sub;
    case kMul:
      return k.mul;
    case kDiv:
      return k.div;
    case kMin:
      return k.min;
    case kMax:
      return k.max;
    case kPrelu:
      return k.prelu;
    case kPow:
      return k.pow;
    default:
      return nullptr;
  }
}

bool accepts_binary(const Node& node) {
  return node.as<ops::Binary>() && binary_kernel(node, Isa::kScalar);
}

// Short rows, such as the three colours of a picture, would leave most of a vector idle. If one
// operand is the same in every row and the other is dense, that row is repeated to make long ones.
void run_with_long_rows(BinaryKernel kernel, const BinaryParameters& parameters, const Box& box) {
  constexpr ptrdiff_t kShortRow = 128, kRepeats = kCacheLine;
  const ptrdiff_t row = box.columns.count * box.columns.to;
  const bool repeats_a = box.rows.a == 0 && box.rows.b == row,
             repeats_b = box.rows.b == 0 && box.rows.a == row;
  if (row > kShortRow || row % kCacheLine == 0 || box.rows.count < 4 * kRepeats ||
      box.rows.to != row || !box.columns.a || !box.columns.b || !(repeats_a || repeats_b)) {
    return kernel(parameters, box);
  }
  alignas(kCacheLine) std::byte pattern[kShortRow * kRepeats];
  for (ptrdiff_t p = 0; p < box.planes.count; ++p) {
    Box part{
        box.to + p * box.planes.to,
        box.a + p * box.planes.a,
        box.b + p * box.planes.b,
        {},
        {box.rows.count / kRepeats, row * kRepeats, box.rows.a * kRepeats, box.rows.b * kRepeats},
        box.columns};
    const std::byte*& repeated = repeats_a ? part.a : part.b;
    for (ptrdiff_t i = 0; i < kRepeats; ++i) std::memcpy(pattern + i * row, repeated, row);
    repeated = pattern;
    part.columns.count = box.columns.count * kRepeats;
    kernel(parameters, part);
    part = advanced(part, part.rows, part.rows.count);
    part.rows.count = 1;
    part.columns.count = box.columns.count * (box.rows.count % kRepeats);
    kernel(parameters, part);
  }
}

Step configure_binary(const Node& node, Lowering& lowering, Isa isa) {
  const auto& op = *node.as<ops::Binary>();
  const Type &a = node.operand(0).type(), &b = node.operand(1).type(), &y = node.result().type();
  BinaryParameters parameters{float_range(op.clamp)};
  if (is_integer(y.dtype())) {
    parameters.a = byte_operand(a.element, rescale_multiplier(a.element, y.element));
    parameters.b = byte_operand(b.element, rescale_multiplier(b.element, y.element));
    parameters.product_multiplier = product_multiplier(a.element, b.element, 0, y.element);
    parameters.byte_range = byte_range(y.element, op.clamp);
  }
  const char* numbers = is_byte(y.dtype()) ? "bytes" : is_integer(y.dtype()) ? "int16" : "f32";
  Step step{formatted("{} {}", to_string(op.function), numbers), {&node}, {}, node.results()};
  const StridedLoops loops(step, lowering, isa, node.operands(), 4, Columns::kDenseOrRepeated);
  for (const int index : {0, 1}) {
    if (node.operand(index).type().elements() == y.elements()) step.in_place.push_back(index);
  }
  step.run = [parameters, loops, kernel = binary_kernel(node, isa)](const KernelArgs& args) {
    loops.run(args, [&](const Box& box) { run_with_long_rows(kernel, parameters, box); });
  };
  return step;
}

}  // namespace

const Operator kUnary{accepts_unary, configure_unary};
const Operator kLookup{accepts_lookup, configure_lookup};
const Operator kQuantization{accepts_quantization, configure_quantization};
const Operator kCast{accepts_cast, configure_cast};
const Operator kBinary{accepts_binary, configure_binary};

}  // namespace twite::cpu
