// Seeded random graphs give the same results optimised as on the plain reference.
#include <cmath>

#include "passes/fixture.h"

namespace twite::testing {
namespace {

using namespace ops;
using enum DType;

// A step on a value of rank 4. Each is continuous, so a change of rounding stays small.
Value random_step(Optimizer& o, Value x, const std::vector<Value>& earlier, int64_t widest) {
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
  const auto weights = [&](const Shape& shape) {
    const double scale = 1 / std::sqrt(static_cast<double>(shape.slice(1).product()));
    if (is_real) return o.constant(shape) * scale;
    return o.constant(shape, {kI8, static_cast<float>(scale / 100), 0});
  };
  const auto output = [&] { return is_real ? kF32 : random.quantized(x.dtype(), 0.05); };
  const auto convolved = [&](Value y, bool depthwise = false) {
    const int64_t channels = depthwise || random.chance(0.3) ? y.dim(3) : random.integer(1, widest);
    const int64_t size = random.integer(1, 3);
    return emit(Conv{.padding = Padding::same_lower(),
                     .groups = depthwise ? channels : 1,
                     .output = output()},
                {y, weights({channels, size, size, depthwise ? 1 : y.dim(3)}),
                 random.chance(0.5) ? o.constant({channels}, is_real ? kF32 : kI32) : Value()});
  };
  switch (random.integer(0, 23)) {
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
    case 17:
      return convolved(x, true);
    case 18: {
      const Value y = relu(convolved(convolved(x), true));
      return y.shape() == x.shape() ? y + x : y;
    }
    case 19:
      return emit(MaxPool{{{2, 2}, {1, random.integer(1, 2)}}, Padding::same_upper()}, {x});
    case 20:
      return emit(MatMul{.transpose_b = true, .output = output()},
                  {x, weights({random.integer(1, widest), x.dim(3)})});
    case 21:
      return binary(Binary::Function::kPrelu, convolved(x, true),
                    o.constant({x.dim(3)}, x.element()));
    case 22:
      return unary(random.pick({Unary::Function::kHardSwish, Unary::Function::kGelu}),
                   convolved(x));
    default: {
      Shape shape = x.shape();
      const int other = axis == 3 ? 2 : axis + 1;
      const int64_t factor = shape[axis] % 2 == 0 ? 2 : shape[axis];
      return reshape(x, shape.with(axis, shape[axis] / factor).with(other, shape[other] * factor));
    }
  }
}

// Builds a graph of floats, int8 or uint8, optimises it, and checks it on the reference.
void check_random_graph(Optimizer& o, const Shape& shape, int64_t widest) {
  const DType dtype = o.random.pick({kF32, kF32, kI8, kU8});
  std::vector<Value> values = {
      o.input(shape, dtype == kF32 ? kF32 : o.random.quantized(dtype, 0.05))};
  std::vector<Value> outputs;
  for (int i = 0; i < 16; ++i) {
    const int64_t last = std::ssize(values) - 1;
    const Value x = values[o.random.chance(0.8) ? last : o.random.integer(0, last)];
    values.push_back(random_step(o, x, values, widest));
    if (i == 15 || o.random.chance(0.1)) outputs.push_back(values.back());
  }
  const int64_t transposed = o.transposed_bytes();
  o.check(outputs, 1e-4);
  EXPECT_LE(o.transposed_bytes(), transposed) << o.original << to_string(*o.graph);
}

TEST(RandomGraphs, KeepTheirResultsAndTransposeNoMore) {
  for (uint64_t seed = 0; seed < 600 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Optimizer o(seed);
    check_random_graph(o, {o.random.integer(1, 2), 3, 4, 2}, 4);
  }
}

// Covers what no test of one kernel does: fused steps, and the memory plan between them.
TEST(RandomGraphs, GiveTheSameResultsOnTheCpuBackEnd) {
  for (uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Optimizer o(seed);
    Random& random = o.random;
    check_random_graph(
        o,
        {random.integer(1, 2), random.integer(1, 12), random.integer(1, 12), random.integer(1, 20)},
        36);
    const SessionOptions options{.threads = static_cast<int>(random.integer(1, 3))};
    EXPECT_TRUE(matches(run(o.graph, o.inputs, options), o.before, 2e-4)) << to_string(*o.graph);
  }
}

}  // namespace
}  // namespace twite::testing
