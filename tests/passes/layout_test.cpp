// Channels-first networks, and random graphs.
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

Value resized(Value x, int axis, int64_t size, Resize::Mode mode = Resize::Mode::kLinear) {
  return emit(Resize{{Resize::Axis::half_pixel(axis, x.dim(axis), size)}, mode}, {x});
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

// A step on a value of rank 4. Each is continuous, so a change of rounding stays small.
Value random_step(Optimizer& o, Value x, const std::vector<Value>& earlier) {
  Random& random = o.random;
  const bool is_real = is_float(x.dtype());
  const int axis = static_cast<int>(random.integer(0, 3));
  const auto any_earlier = [&](const auto& fits) {
    Value found = x;
    for (Value y : earlier) found = fits(y) && random.chance(0.5) ? y : found;
    return found;
  };
  const auto arithmetic = [&](Value y) {
    using enum Binary::Function;
    return binary(random.pick({kAdd, kSub, kMul, kMax, kMin}), x, y);
  };
  const auto convolved = [&](Value y) {
    const int64_t channels = random.integer(1, 4);
    const int64_t size = random.integer(1, 3);
    if (is_real) return o.conv(y, channels, size) * 0.25;
    return emit(Conv{.padding = Padding::same_lower(), .output = random.quantized(kI8, 0.05)},
                {y, o.constant({channels, size, size, y.dim(3)}, {kI8, 0.002F, 0})});
  };
  switch (random.integer(0, 17)) {
    case 0:
      return convolved(x);
    case 1:
    case 2:
      return to_channels_first(convolved(to_channels_last(x)));
    case 3:
      return move_axis(x, axis, random.integer(0, 3));
    case 4:
      return clamp(x, random.pick({Clamp::relu(), Clamp::relu6(), Clamp{-0.75F, 1.25F}}));
    case 5:
      return random.chance(0.5) ? tanh(x) : x * sigmoid(x);
    case 6:
      return arithmetic(any_earlier([&](Value y) { return y.shape() == x.shape(); }));
    case 7:
      return arithmetic(o.constant(Shape::filled(4 - axis, 1).with(0, x.dim(axis)), x.element()));
    case 8:
      return arithmetic(scalar_like(x, random.pick({0.0, 1.0, 0.5})));
    case 9:
      return concat({x, any_earlier([&](Value y) {
                       return y.element() == x.element() &&
                              y.shape().with(axis, 1) == x.shape().with(axis, 1);
                     })},
                    axis);
    case 10:
      return slice(x, axis, x.dim(axis) - 1, (x.dim(axis) + 1) / 2, random.pick({-1, -2}));
    case 11:
      return pad(x, Dims::filled(4, 0).with(axis, 1), Dims::filled(4, 0).with(axis, 1));
    case 12:
      return arithmetic(reduce(Reduce::Function::kMean, x, {axis, random.integer(0, 3)}));
    case 13:
      return emit(Softmax{axis}, {x});
    case 14:
      return resized(x, axis, random.integer(1, 5));
    case 15:
      return emit(AveragePool{{{x.dim(1), random.integer(1, x.dim(2))}}}, {x});
    case 16:
      return is_real ? x / 3 : quantize(x, random.quantized(kI8, 0.05));
    default: {
      Shape shape = x.shape();
      const int other = axis == 3 ? 2 : axis + 1;
      const int64_t factor = shape[axis] % 2 == 0 ? 2 : shape[axis];
      return reshape(x, shape.with(axis, shape[axis] / factor).with(other, shape[other] * factor));
    }
  }
}

TEST(RandomGraphs, KeepTheirResultsAndTransposeNoMore) {
  for (uint64_t seed = 0; seed < 600 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Optimizer o(seed);
    const Element element = seed % 2 == 0 ? kF32 : o.random.quantized(kI8, 0.05);
    std::vector<Value> values = {o.input({o.random.integer(1, 2), 3, 4, 2}, element)};
    std::vector<Value> outputs;
    for (int i = 0; i < 16; ++i) {
      const int64_t last = std::ssize(values) - 1;
      const Value x = values[o.random.chance(0.8) ? last : o.random.integer(0, last)];
      values.push_back(random_step(o, x, values));
      if (i == 15 || o.random.chance(0.1)) outputs.push_back(values.back());
    }
    const int64_t transposed = o.transposed_bytes();
    o.check(outputs, 1e-4);
    EXPECT_LE(o.transposed_bytes(), transposed) << o.original << to_string(*o.graph);
  }
}

}  // namespace
}  // namespace twite::testing
