#include "ops/integer_forms.h"

#include <algorithm>

#include "ops/quantized.h"
#include "twite/ops.h"

namespace twite {

using namespace ops;

bool is_product(const Node& node) {
  return node.as<Conv>() || node.as<TransposedConv>() || node.as<MatMul>();
}

int channel_axis(const Node& product) {
  const auto* op = product.as<MatMul>();
  return op ? product.operand(1).rank() - (op->transpose_b ? 2 : 1) : 0;
}

Values picked_operands(const Node& node) {
  const Values all = node.operands();
  if (node.op().traits().moves_data) return all;
  const auto* resize = node.as<Resize>();
  const bool picks =
      node.as<Gather>() || node.as<MaxPool>() || (resize && resize->mode == Resize::Mode::kNearest);
  return all.first(picks ? 1 : 0);
}

std::optional<Op> integer_form(const Node& node, const Element& output) {
  const auto giving_output = [&](auto op) {
    op.output = output;
    return Op(std::move(op));
  };
  if (const auto* op = node.as<Conv>()) return giving_output(*op);
  if (const auto* op = node.as<TransposedConv>()) return giving_output(*op);
  if (const auto* op = node.as<MatMul>()) return giving_output(*op);
  if (const auto* op = node.as<AveragePool>()) return giving_output(*op);
  if (const auto* op = node.as<Unary>()) return giving_output(*op);
  if (const auto* op = node.as<Softmax>(); op && !op->log) return giving_output(*op);
  if (const auto* op = node.as<Reduce>(); op && op->function != Reduce::Function::kProduct) {
    return giving_output(*op);
  }
  if (const auto* op = node.as<Binary>()) {
    using enum Binary::Function;
    for (const Binary::Function function : {kAdd, kSub, kMul, kMin, kMax, kPrelu}) {
      if (op->function == function) return giving_output(*op);
    }
  }
  if (node.as<Resize>()) return node.op();
  return std::nullopt;
}

bool sums_fit_int32(const Node& node) {
  const int axis = channel_axis(node);
  constexpr int64_t kBeyond = int64_t{1} << 32;
  const Value weights = node.operand(1), bias = node.operand(2);
  if (bias && !bias.constant()) return false;
  const int64_t channels = weights.dim(axis);
  std::vector<int64_t> highs =
      bias ? to_integers(bias.constant()->load()) : std::vector<int64_t>(channels);
  for (int64_t& high : highs) high = std::clamp(high, -kBeyond, kBeyond);
  std::vector<int64_t> lows = highs;
  const Element &input = node.operand(0).element(), &output = node.result().element();
  const Quantization* quantization = weights.element().quantization();
  const float largest_scale =
      quantization ? *std::max_element(quantization->scales.begin(), quantization->scales.end())
                   : 1;
  const bool grows = output.is_quantized() && 2 * input.scale() * largest_scale >= output.scale();
  const auto fits = [&](int64_t margin) {
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t low = lows[c] - margin, high = highs[c] + margin;
      if (low < INT32_MIN || high > INT32_MAX) return false;
      const float multiplier = grows ? product_multiplier(input, weights.element(), c, output) : 0;
      if (!(static_cast<float>(std::max(-low, high)) * multiplier < 0x1p31F)) return false;
    }
    return true;
  };
  const int64_t inner = weights.shape().slice(axis + 1).product();
  const int64_t depth = axis == weights.rank() - 1 ? weights.dim(-2) : inner;
  const int64_t least = lowest(input.dtype()) - input.zero_point(),
                most = highest(input.dtype()) - input.zero_point();
  if (fits(depth * 255 * std::max(-least, most))) return true;
  if (!weights.constant()) return false;

  // A dead channel can have a bias near the limit, so go by the weights themselves.
  const std::vector<int64_t> values = to_integers(weights.constant()->load());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t channel = i / inner % channels;
    const int64_t weight = values[i] - weights.element().zero_point(channel);
    lows[channel] += weight * (weight < 0 ? most : least);
    highs[channel] += weight * (weight < 0 ? least : most);
  }
  return fits(0);
}

}  // namespace twite
