// Channels-first networks.
#include "passes/fixture.h"

namespace twite::testing {
namespace {

using namespace ops;
using enum DType;

// The transposes that are left, as 'i' for one of an input, 'o' for one that is an output and
// 'x' for any other.
std::string transposes(const Graph& graph) {
  std::string kinds;
  for (const Node& node : graph.nodes()) {
    if (!node.as<Transpose>()) continue;
    kinds += !node.operand(0).producer() ? 'i' : !node.result().uses()[0].user ? 'o' : 'x';
  }
  return kinds;
}

Value indices(Value like, const Shape& shape, std::initializer_list<int64_t> values) {
  return like.graph().add_constant(integers(kI64, shape, values));
}

TEST(Layout, CrossesEveryKindOfOperator) {
  const std::function<Value(Optimizer&, Value)> blocks[] = {
      [](Optimizer& o, Value x) { return relu(x + o.conv_channels_first(relu(x), 6, 3)); },
      [](Optimizer& o, Value x) {
        return x * o.constant({6, 1, 1}) + o.constant({4, 5}) + o.input({5});
      },
      [](Optimizer& o, Value x) { return concat({x, o.conv_channels_first(x, 2), exp(x)}, 1); },
      [](Optimizer&, Value x) { return pad(slice(x, 1, 4, 3, -2), {0, 1, 2, 0}, {0, 0, 1, 3}); },
      [](Optimizer&, Value x) { return x - reduce(Reduce::Function::kMax, x, {1, 3}); },
      [](Optimizer&, Value x) { return x * cast(emit(ArgReduce{2}, {x}), kF32); },
      [](Optimizer&, Value x) { return emit(Softmax{1}, {resized(x, 2, 7)}); },
      [](Optimizer&, Value x) { return emit(Gather{1}, {x, indices(x, {3}, {5, 0, 2})}); },
      [](Optimizer&, Value x) {
        return dequantize(quantize(unary(Unary::Function::kRound, x),
                                   {kI8, {{1, 0.5F, 0.25F, 1}, {0, 1, 2, 3}, 2}}));
      },
      [](Optimizer&, Value x) {  // Group normalisation, in outline.
        const Value groups = reshape(x, {1, 2, 3, 20});
        return reshape(groups - reduce(Reduce::Function::kMean, groups, {2, 3}), x.shape());
      },
      [](Optimizer& o, Value x) {  // Squeeze and excite.
        const Value mean = reduce(Reduce::Function::kMean, x, {2, 3}, false);
        return x * reshape(sigmoid(matmul(mean, o.constant({6, 6}))), {1, 6, 1, 1});
      },
  };
  for (const auto& block : blocks) {
    Optimizer o;
    const Value x = o.conv_channels_first(o.input({1, 3, 4, 5}), 6);
    o.check({o.conv_channels_first(block(o, x), 2)}, 1e-5);
    EXPECT_EQ(transposes(*o.graph), "io") << to_string(*o.graph);
  }
}

TEST(Layout, TurnsAShuffleThatIsSplitIntoSlices) {
  Optimizer o;
  Value x = o.conv_channels_first(o.input({1, 3, 4, 5}), 8);
  x = reshape(transpose(reshape(x, {4, 2, 20}), {1, 0, 2}), {2, 1, 4, 4, 5});
  const auto half = [&](int64_t index) { return emit(Gather{0}, {x, indices(x, {}, {index})}); };
  o.check({o.conv_channels_first(concat({half(0), o.conv_channels_first(half(1), 4)}, 1), 2)});
  EXPECT_EQ(transposes(*o.graph), "io") << to_string(*o.graph);
}

TEST(Layout, LeavesOnlyTheShuffleOfAChannelShuffle) {
  Optimizer o;
  Value x = o.conv_channels_first(o.input({1, 3, 4, 5}), 6);
  x = reshape(move_axis(reshape(x, {1, 2, 3, 4, 5}), 1, 2), x.shape());
  o.check({o.conv_channels_first(x, 2)});
  EXPECT_EQ(transposes(*o.graph), "ixo") << to_string(*o.graph);
}

TEST(Layout, TransposesAnOutputWhileItIsSmall) {
  Optimizer o;
  const Value x = relu(o.conv_channels_first(o.input({1, 2, 4, 4}), 2));
  o.check({o.conv_channels_first(x, 2), exp(resized(x, 2, 64))});
  EXPECT_EQ(o.transposed_bytes(), 3 * 2 * 4 * 4 * 4);
}

TEST(Layout, HandlesLongChains) {
  Optimizer o;
  Value x = o.input({1, 2, 2, 3});
  for (int i = 0; i < 5000; ++i) x = to_channels_first(tanh(to_channels_last(x))) + x;
  o.graph->add_output(x);
  optimize(*o.graph);
  EXPECT_EQ(o.graph->nodes().size(), 10000U);
  EXPECT_EQ(o.transposed_bytes(), 0);
}

}  // namespace
}  // namespace twite::testing
