// The one transpose that no choice of layout cancels in a convolutional network.
#include <numeric>

#include "convert/steps.h"
#include "passes/axes.h"
#include "passes/rules.h"

namespace twite::conversion {
namespace {

Value gather_channels(Match& m, Value x) {
  const Shape& split = m.node().operand(0).shape();
  const Dims& order = m.op<ops::Transpose>().order;
  if (x.rank() == 0 || x.constant() || passes::is_per_axis(x) || split.contains(0)) return {};

  // The axes into which the reshape splits the channels, if it does.
  int first = split.size();
  while (first > 0 && split.slice(first).product() < x.dim(-1)) --first;
  const Dims before = passes::without_unit_axes(Dims::range(0, first), split);
  if (split.slice(first).product() != x.dim(-1) ||
      passes::without_unit_axes(order, split).slice(0, before.size()) != before) {
    return {};
  }

  std::vector<int64_t> channels(x.dim(-1));
  std::iota(channels.begin(), channels.end(), 0);
  const Type one_pixel{DType::kI32, Shape::filled(first, 1).joined(split.slice(first))};
  const Value numbers = x.graph().add_constant(Tensor::from_integers(one_pixel, channels));
  const Value indices = reshape(transpose(numbers, order), {x.dim(-1)});
  return reshape(emit(ops::Gather{x.rank() - 1}, {x, indices}), m.root().shape());
}

}  // namespace

bool gather_shuffled_channels(Graph& graph) {
  const Pattern x;
  const Rule shuffle = exact_rule("shuffle-to-gather", op<ops::Transpose>(op<ops::Reshape>(x)),
                                  [=](Match& m) { return gather_channels(m, m[x]); });
  return apply_rules(graph, {&shuffle, 1}) > 0;
}

}  // namespace twite::conversion
