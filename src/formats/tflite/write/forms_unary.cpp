// Functions of one element.
#include <algorithm>
#include <cmath>

#include "formats/decompose.h"
#include "formats/tflite/write/form.h"
#include "ops/builders.h"

namespace twite::tflite::writer {
namespace {

using enum ops::Unary::Function;

struct Kernel {
  ops::Unary::Function function;
  Code code;
  unsigned kinds;
};

constexpr Kernel kKernels[] = {
    {kAbs, Code::ABS, kFloat | kQInt8 | kQInt16},
    {kCeil, Code::CEIL, kFloat},
    {kCos, Code::COS, kFloat},
    {kElu, Code::ELU, kFloat | kQInt8},
    {kExp, Code::EXP, kFloat | kQInt8},
    {kFloor, Code::FLOOR, kFloat},
    {kGelu, Code::GELU, kFloat | kQBytes},
    {kGeluTanh, Code::GELU, kFloat | kQBytes},
    {kHardSwish, Code::HARD_SWISH, kFloat | kQBytes},
    {kLeakyRelu, Code::LEAKY_RELU, kFloat | kQuantized},
    {kLog, Code::LOG, kFloat},
    {kNeg, Code::NEG, kFloat | kInts},
    {kNot, Code::LOGICAL_NOT, kBools},
    {kRound, Code::ROUND, kFloat},
    {kRsqrt, Code::RSQRT, kFloat},
    {kSigmoid, Code::LOGISTIC, kFloat | kQuantized},
    {kSign, Code::SIGN, kFloat},
    {kSin, Code::SIN, kFloat},
    {kSqrt, Code::SQRT, kFloat},
    {kTanh, Code::TANH, kFloat | kQuantized},
};

// What a kernel asks beyond its types.
bool suits_kernel(const ops::Unary& op, const Element& output) {
  if (op.function == kSigmoid) return spans(output, 0, 1);
  if (op.function == kTanh) return spans(output, -1, 1);
  if (op.function == kLeakyRelu) return op.alpha > 0 || !output.is_quantized();
  return op.function != kElu || op.alpha == 1;
}

Options options_of(const ops::Unary& op, Code code) {
  if (code == Code::GELU) return options(schema::CreateGeluOptions, op.function == kGeluTanh);
  return code == Code::LEAKY_RELU ? options(schema::CreateLeakyReluOptions, op.alpha) : Options();
}

Value limited(const Clamp& limits, const Step& in) {
  const Element& output = in.output();
  const auto like = [&](const Clamp& other) { return same_effect(limits, other, output); };
  if (output.is_quantized() && like({})) return quantize(in[0], output);
  if (in.keeps_among(kFloat | kQuantized)) {
    for (const auto& [code, effect] :
         {std::pair{Code::RELU, Clamp::relu()}, {Code::RELU6, Clamp::relu6()}}) {
      if (!like(effect)) continue;
      return add_builtin(in.subgraph.graph(),
                         {.code = code, .results = {in.type()}, .clamp = effect}, {in[0]})[0];
    }
  }
  Value y = convert(in[0], output);  // Rescaling keeps the order, so it may come first.
  const auto bound = [&](float real) {
    const bool is_whole = is_integer(output.dtype()) && !output.is_quantized();
    return scalar_like(y, is_whole ? std::trunc(real) : real);
  };
  if (!like({-Clamp::kInfinity, limits.max})) y = maximum(y, bound(limits.min));
  return like({limits.min, Clamp::kInfinity}) ? y : minimum(y, bound(limits.max));
}

// The functions that have no kernel for int32 and int64: abs, sign and not.
Value on_integers(const ops::Unary& op, Value x) {
  if (op.function == kAbs) return maximum(x, -x);
  return op.function == kSign ? clamp(x, {-1, 1}) : -1.0 - x;
}

Value unary_function(const ops::Unary& op, const Step& in) {
  if (op.function == kClamp) return limited({op.alpha, op.beta}, in);
  for (const Kernel& kernel : kKernels) {
    if (kernel.function == op.function && in.keeps_among(kernel.kinds) &&
        suits_kernel(op, in.output())) {
      return in.as(kernel.code, {in[0]}, options_of(op, kernel.code));
    }
  }
  if (in.takes(kInts)) return on_integers(op, in[0]);
  if (!in.takes(kFloat)) return in.widened();
  return decompose(op, in.node.operands()).at(0);
}

constexpr Form kForms[] = {Form::of<unary_function>()};

}  // namespace

Family unary_family() { return kForms; }

}  // namespace twite::tflite::writer
