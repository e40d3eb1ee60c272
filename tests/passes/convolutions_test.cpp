// The rewrites of convolutions on seeded shapes.
#include "passes/fixture.h"

namespace twite::testing {
namespace {

using namespace ops;

Value strided(Optimizer& o, Value x, const Dims& strides, int64_t size = 1) {
  const Element weights = x.element().is_quantized() ? Element(DType::kI8, 0.004F, 0) : DType::kF32;
  return emit(Conv{{.strides = strides}, Padding::same_upper()},
              {x, o.constant({4, size, size, x.dim(-1)}, weights)});
}

int64_t largest_picture(const Graph& graph) {
  int64_t pixels = 0;
  for (const Node& node : graph.nodes()) {
    pixels = std::max(pixels, node.result().dim(1) * node.result().dim(2));
  }
  return pixels;
}

TEST(StrideEarly, CrossesAResidualBlock) {
  for (int seed = 0; seed < 20; ++seed) {
    Optimizer o(seed);
    const Value x = o.input({2, o.random.integer(4, 9), o.random.integer(4, 9), 4},
                            seed % 2 ? Element(DType::kI8, 0.05F, 3) : DType::kF32);
    const Value inner = strided(o, strided(o, x, {1, 1}, o.random.integer(2, 4)), {1, 1});
    const Value y = tanh(inner + x);
    const Dims strides = {o.random.integer(1, 3), 2};
    o.check({strided(o, y, strides), strided(o, y, strides)});
    EXPECT_EQ(largest_picture(*o.graph), o.after[0].shape()[1] * o.after[0].shape()[2]);
  }
}

TEST(StrideEarly, KeepsPixelsThatAnotherUserReads) {
  Optimizer o;
  const Value y = o.conv(o.input({1, 6, 6, 4}), 4);
  o.check({strided(o, y, {2, 2}), strided(o, y, {2, 2}, 3), strided(o, y, {3, 3})});
  EXPECT_EQ(largest_picture(*o.graph), 36);
}

TEST(PixelsToChannels, KeepsEveryWindow) {
  int fired = 0;
  for (int seed = 0; seed < 40; ++seed) {
    Optimizer o(seed);
    Random& r = o.random;
    const int64_t outputs = r.integer(1, 8);
    const Padding padding =
        r.pick({Padding::valid(), Padding::same_lower(), Padding::of({1, 4}, {0, 2})});
    o.check({emit(Conv{{.strides = {r.integer(1, 2), r.integer(1, 2)}}, padding, 1, Clamp::relu()},
                  {o.input({2, 4, r.integer(80, 99), 3}),
                   o.constant({outputs, 2, r.integer(3, 12), 3}), o.constant({outputs})})});
    fired += o.fired["pixels-to-channels"];
  }
  EXPECT_GT(fired, 20);
}

}  // namespace
}  // namespace twite::testing
