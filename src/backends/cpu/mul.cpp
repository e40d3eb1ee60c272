// Mul and ComplexMul as steps.
#include "backends/cpu/elementwise.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/mul_rows.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/strided.h"
#include "ops/mul_arithmetic.h"

namespace twite::cpu {
namespace {

using enum DType;

// Products are below 2^bits.
ExactScaling exact_scaling(ops::Mul op, DType result, int bits) {
  if (std::ldexp(op.scale, bits) < 0.5) op.scale = 0;
  const IntegerScaling s(op, result);
  ExactScaling exact{.multiplier = s.multiplier,
                     .shift = static_cast<uint32_t>(s.shift),
                     .ties_to_even = s.rounding == Rounding::kNearestEven,
                     .wraps = s.wraps,
                     .max = static_cast<uint32_t>(s.max),
                     .limit = UINT32_MAX};
  if (!s.wraps && op.scale > 0x1p-14) exact.limit = static_cast<uint32_t>(0x1p16 / op.scale) + 1;
  if (s.rounding == Rounding::kZero || s.shift == 0) return exact;
  (s.shift <= 32 ? exact.half_low : exact.half_high) = 1ULL << (s.shift - (s.shift <= 32 ? 1 : 33));
  if (s.shift <= bits) {
    exact.tie = 1ULL << (s.shift - 1);
    exact.tie_mask = 2 * exact.tie - 1;
  }
  return exact;
}

// A form in 16 bits that gives every product of two bytes its exact result, if one is found.
std::optional<ShortScaling> short_scaling(const ops::Mul& op, DType result) {
  const IntegerScaling exact(op, result);
  const auto narrow = [](auto x) { return static_cast<uint16_t>(x); };
  ShortScaling s{.max = narrow(exact.wraps ? 0xFFFF : exact.max)};
  if (op.scale == 1) return s;
  if (op.scale > 0.999 || op.scale < 0x1p-16) return std::nullopt;
  s.shift = narrow(-1 - std::ilogb(op.scale));
  s.multiplier = narrow(std::min(std::ceil(std::ldexp(op.scale, 16 + s.shift)), 65535.0F));
  if (op.rounding == Rounding::kNearestEven && exact.shift <= 16) {
    s.tie = narrow(1 << (exact.shift - 1));
    s.tie_mask = narrow(2 * s.tie - 1);
  }
  const auto is_exact = [&] {
    for (uint32_t product = 255 * 255 + 1; product-- > 0;) {
      const uint32_t high = uint32_t{narrow(product + s.before)} * s.multiplier >> 16;
      int32_t y = narrow(high + s.after) >> s.shift;
      if (s.tie != 0 && (product & s.tie_mask) == s.tie) y &= ~1;
      if (std::min<int32_t>(y, s.max) != exact(product)) return false;
    }
    return true;
  };
  if (op.rounding != Rounding::kZero) s.before = narrow(0.5 / op.scale);
  if (is_exact()) return s;
  s.before = 0;
  s.after = narrow((1 << s.shift) / 2);
  return is_exact() ? std::optional(s) : std::nullopt;
}

// One factor for the product of two centred bytes that, rounded to nearest even, gives every pair
// its result. There is none where the steps round equal products to both sides of a tie.
std::optional<float> single_factor(const QuantizedProduct& exact) {
  const auto is_exact = [&](float factor) {
    for (int32_t a = exact.min; a <= exact.max; ++a) {
      for (int32_t b = exact.min; b <= exact.max; ++b) {
        const auto product =
            static_cast<float>((a - exact.a_zero_point) * (b - exact.b_zero_point));
        const auto y = static_cast<int32_t>(std::lrint(product * factor)) + exact.zero_point;
        if (std::clamp(y, exact.min, exact.max) != exact(a, b)) return false;
      }
    }
    return true;
  };
  const double real = double{exact.a_scale} * exact.b_scale * exact.scale / exact.result_scale;
  for (const int nudge : {1, 0, -1, 2, -2}) {
    const auto factor = static_cast<float>(real * (1 + nudge * 0x1p-23));
    if (factor < 0x1p14F && is_exact(factor)) return factor;
  }
  return std::nullopt;
}

MulParameters parameters_with(const NamedActivation& activation) {
  return {.activation = activation.function, .alpha = activation.a(), .beta = activation.b()};
}

// Picks the kernel, and fills in the parameters that it reads.
MulKernel choose(const Node& node, const MulKernels& k, MulParameters& parameters) {
  const auto& op = *node.as<ops::Mul>();
  const Element &a = node.operand(0).element(), &b = node.operand(1).element();
  const Element& y = node.result().element();
  parameters.scale = op.scale;
  if (is_float(y.dtype())) return y == kF32 ? k.f32 : k.f16;
  if (y.is_quantized()) {
    parameters.a = byte_operand(a, a.scale());
    parameters.b = byte_operand(b, b.scale());
    parameters.result_scale = y.scale();
    if (y.dtype() == kI16) return k.quantized_i16;
    parameters.range = byte_range(y);
    const bool repays_search = node.result().type().elements() >= 1 << 16;
    const auto factor = repays_search ? single_factor({op, a, b, y}) : std::nullopt;
    parameters.scale = factor.value_or(op.scale);
    return factor ? k.short_quantized_bytes : k.quantized_bytes;
  }
  parameters.exact = exact_scaling(op, y.dtype(), y == kI32 ? 63 : 31);
  if (y == kI32) return a == kI32 ? k.i32 : k.i16_to_i32;
  if (a == kI16 || b == kI16) return a == b ? k.i16 : a == kU8 ? k.u8_i16 : k.i16_u8;
  const std::optional<ShortScaling> in_short = short_scaling(op, y.dtype());
  if (!in_short) return y == kU8 ? k.u8 : k.u8_to_i16;
  parameters.in_short = *in_short;
  return y == kU8 ? k.short_u8 : k.short_u8_to_i16;
}

MulRows rows_of(const Node& node, const Shape& shape, Isa isa, MulKernel kernel,
                const MulParameters& parameters, size_t parts = 1) {
  const auto size = [&](Value x) { return static_cast<ptrdiff_t>(parts * size_of(x.dtype())); };
  return {kernels<MulKernels>(isa),
          kernels<CopyKernels>(isa),
          kernel,
          parameters,
          {static_cast<ptrdiff_t>(shape.product()), size(node.result()), size(node.operand(0)),
           size(node.operand(1))}};
}

Step step_with(const Node& node) {
  Step step{
      formatted("{} {}", node.op().name(), node.result().dtype()), {&node}, {}, node.results()};
  for (const int index : {0, 1}) {
    const Type &x = node.operand(index).type(), &y = node.result().type();
    if (x.dtype() == y.dtype() && x.elements() == y.elements()) step.in_place.push_back(index);
  }
  return step;
}

Step strided_step(const Node& node, Lowering& lowering, Isa isa, const MulRows& rows) {
  Step step = step_with(node);
  const StridedLoops loops(step, lowering, isa, node.operands(), rows.sizes.to + 2,
                           Columns::kDenseOrRepeated);
  step.run = [loops, rows](const KernelArgs& args) { loops.run(args, rows); };
  return step;
}

bool accepts_mul(const Node& node) {
  const auto* op = node.as<ops::Mul>();
  if (!op || !is_quantized_byte(node.result())) return op != nullptr;
  const float largest = (255 * node.operand(0).element().scale()) *
                        (255 * node.operand(1).element().scale()) * op->scale;
  return largest / node.result().element().scale() < 0x1p30F;
}

Step configure_mul(const Node& node, Lowering& lowering, Isa isa) {
  MulParameters parameters = parameters_with(node.as<ops::Mul>()->activation);
  const MulKernel kernel = choose(node, kernels<MulKernels>(isa), parameters);
  return strided_step(node, lowering, isa,
                      rows_of(node, node.result().shape(), isa, kernel, parameters));
}

bool accepts_complex_mul(const Node& node) { return node.as<ops::ComplexMul>() != nullptr; }

Step configure_complex_mul(const Node& node, Lowering& lowering, Isa isa) {
  const auto& k = kernels<MulKernels>(isa);
  const DType dtype = node.result().dtype();
  const Shape shape = ops::ComplexMul::numbers(node.result().type());
  const MulRows rows =
      rows_of(node, shape, isa, dtype == kF16 ? k.complex_f16 : k.complex_f32,
              parameters_with(node.as<ops::ComplexMul>()->activation), dtype == kC64 ? 1 : 2);
  if (dtype == kC64) return strided_step(node, lowering, isa, rows);

  // Strides could part a pair, so these tensors are dense.
  const auto strides = [&](Value x) {
    return broadcast_strides(ops::ComplexMul::numbers(x.type()), shape);
  };
  const Dims to = strides(node.result()), a = strides(node.operand(0)),
             b = strides(node.operand(1));
  const auto bytes = [&](int64_t stride) { return static_cast<ptrdiff_t>(stride * rows.sizes.to); };
  std::vector<Loop> loops;
  for (int i = 0; i < shape.size(); ++i) {
    loops.push_back({static_cast<ptrdiff_t>(shape[i]), bytes(to[i]), bytes(a[i]), bytes(b[i])});
  }
  Step step = step_with(node);
  step.inputs = node.operands();
  step.run = [rows, nest = Nest(merged(loops), 8 * shape.product())](const KernelArgs& args) {
    nest.run(args.pool,
             {args.output<std::byte>(), args.input<std::byte>(0), args.input<std::byte>(1)}, rows);
  };
  return step;
}

}  // namespace

const Operator kExactMul{accepts_mul, configure_mul};
const Operator kComplexMul{accepts_complex_mul, configure_complex_mul};

}  // namespace twite::cpu
