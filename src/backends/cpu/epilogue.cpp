#include "backends/cpu/epilogue.h"

#include <numeric>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/operators.h"
#include "ops/builders.h"
#include "ops/quantized.h"
#include "twite/ops/binary.h"
#include "twite/ops/movement.h"
#include "twite/ops/unary.h"

namespace twite::cpu {
namespace {

using Kind = Stage::Kind;

std::optional<Kind> kind_of(ops::Unary::Function function) {
  using enum ops::Unary::Function;
  constexpr std::pair<ops::Unary::Function, Kind> kKinds[] = {
      {kClamp, Kind::kClamp},         {kHardSigmoid, Kind::kHardSigmoid},
      {kHardSwish, Kind::kHardSwish}, {kSigmoid, Kind::kSigmoid},
      {kSwish, Kind::kSwish},         {kTanh, Kind::kTanh},
      {kGelu, Kind::kGelu},           {kGeluTanh, Kind::kGeluTanh}};
  for (const auto& [candidate, kind] : kKinds) {
    if (candidate == function) return kind;
  }
  return std::nullopt;
}

std::optional<Stage> binary_stage(const ops::Binary& op, const Node& node, Value x, Value y) {
  using enum ops::Binary::Function;
  if (x.dtype() == DType::kF32 && y.dtype() == DType::kF32) {
    if (op.function == kAdd) return Stage{Kind::kAdd, op.clamp.min, op.clamp.max};
    if (op.function == kMul) return Stage{Kind::kMul, op.clamp.min, op.clamp.max};
    if (op.function == kPrelu && node.operand(0) == x && op.clamp == Clamp{})
      return Stage{Kind::kPRelu};
  } else if (is_quantized_byte(x) && is_quantized_byte(y) && op.function == kAdd) {
    const Element& output = node.result().element();
    const auto scaled = [&](Value term) {
      return byte_operand(term.element(), rescale_multiplier(term.element(), output));
    };
    return Stage{.kind = Kind::kAddBytes,
                 .x_bytes = scaled(x),
                 .y_bytes = scaled(y),
                 .range = byte_range(output, op.clamp)};
  }
  return std::nullopt;
}

// What `y` is made from by appending channels of zeros, or else `y`.
Value without_zero_channels(Value y) {
  const auto* op = y.producer() && !y.constant() ? y.producer()->as<ops::Pad>() : nullptr;
  if (!op || op->mode != ops::Pad::Mode::kConstant || y.rank() == 0) return y;
  const Value source = y.producer()->operand(0);
  const bool appends = op->before.back() == 0 && source.dim(-1) > 0 &&
                       source.shape().with(y.rank() - 1, y.dim(-1)) == y.shape();
  return appends && fills_with_zero(*y.producer()) ? source : y;
}

}  // namespace

std::optional<Tensor> tabulate(const Node& node, Value x) {
  const bool is_lookup = node.as<ops::Lookup>() && node.operand(0) == x;
  // Plain integers are left out, since dividing by one of the 256 could fail.
  const bool is_function = node.op().traits().elementwise && x.element().is_quantized();
  if (!is_byte(x.dtype()) || !(is_lookup || is_function)) return std::nullopt;
  Tensor bytes(Type{x.element(), {256}});
  auto* const patterns = static_cast<uint8_t*>(bytes.data);
  std::iota(patterns, patterns + 256, uint8_t{0});
  std::vector<Tensor> operands;
  for (const Value operand : node.operands()) {
    if (operand == x) {
      operands.push_back(bytes);
    } else if (operand.constant() && (is_lookup || operand.type().elements() == 1)) {
      operands.push_back(operand.constant()->load());
    } else {
      return std::nullopt;
    }
  }
  return compute(node.op(), std::vector<ConstView>(operands.begin(), operands.end())).front();
}

ByteRange byte_range(const Element& output, const Clamp& clamp) {
  const Quantizer quantizer(output, clamp);
  return {quantizer.zero_point, quantizer.min, quantizer.max};
}

std::optional<Epilogue::Entry> Epilogue::entry_for(const Node& node, Value x, Step& step) {
  if (node.results().size() != 1 || node.result().shape() != x.shape()) return std::nullopt;
  const Element& result = node.result().element();
  if (result.per_axis() || x.element().per_axis()) return std::nullopt;
  if (is_byte(result.dtype())) {
    if (auto table = tabulate(node, x)) return Entry{{Kind::kLookup}, -1, *table};
  }
  if (is_byte(x.dtype()) ? !is_byte(result.dtype()) : result.dtype() != x.dtype())
    return std::nullopt;

  if (const auto* unary = node.as<ops::Unary>(); unary && x.dtype() == DType::kF32) {
    if (unary->function == ops::Unary::Function::kLeakyRelu) {
      const Type row{DType::kF32, {x.shape().back()}};
      return Entry{{Kind::kPRelu}, -1, Tensor::from_reals(row, std::vector<double>{unary->alpha})};
    }
    if (const auto kind = kind_of(unary->function))
      return Entry{{*kind, unary->alpha, unary->beta}};
  }
  const auto* binary = node.as<ops::Binary>();
  if (!binary) return std::nullopt;
  Value y = node.operand(node.operand(0) == x ? 1 : 0);
  std::optional<Stage> stage = binary_stage(*binary, node, x, y);
  if (!stage || y == x) return std::nullopt;

  const int64_t channels = x.shape().back(), elements = y.type().elements();
  if (elements == 1 && y.constant() && y.dtype() == DType::kF32) {
    const Type row{DType::kF32, {channels}};
    return Entry{*stage, -1, Tensor::from_reals(row, to_reals(y.constant()->load())), channels};
  }
  if (elements == x.type().elements()) {
    if (stage->kind == Kind::kAdd && y.shape() == x.shape()) y = without_zero_channels(y);
    stage->y_stride = y.type().elements() / (elements / channels);
  } else if (elements != channels || (channels > 1 && y.shape().back() != channels)) {
    return std::nullopt;
  }
  step.inputs.push_back(y);
  return Entry{*stage,
               static_cast<int>(step.inputs.size()) - 1,
               {},
               stage->y_stride ? stage->y_stride : channels};
}

Epilogue::Epilogue(Step& step, const Lowering& lowering, Isa isa, const Clamp& clamp)
    : apply_(kernels<EpilogueKernels>(isa).apply) {
  if (clamp != Clamp{}) entries_.push_back({{Kind::kClamp, clamp.min, clamp.max}});
  Value& output = step.outputs.front();
  while (const Node* user = lowering.sole_user(output)) {
    std::optional<Entry> entry = entry_for(*user, output, step);
    if (!entry) break;
    entries_.push_back(std::move(*entry));
    step.nodes.push_back(user);
    output = user->result();
  }
}

Clamp Epilogue::hand_over(Clamp clamp) {
  const auto take = [this](Kind kind) {
    std::optional<Entry> entry;
    if (entries_.empty() || entries_[0].stage.kind != kind) return entry;
    if (kind == Kind::kPRelu && entries_[0].stage.y_stride != 0) return entry;
    entry = std::move(entries_[0]);
    entries_.erase(entries_.begin());
    return entry;
  };
  if (clamp == Clamp{}) addend_ = take(Kind::kAdd);
  slopes_ = take(Kind::kPRelu);
  hard_swish_ = !slopes_ && take(Kind::kHardSwish);
  return addend_ ? Clamp{addend_->stage.a, addend_->stage.b} : clamp;
}

}  // namespace twite::cpu
