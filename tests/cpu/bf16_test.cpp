// Products whose floats may be rounded to bf16.
#include <bit>
#include <cmath>

#include "cpu/trial.h"

namespace twite::testing {
namespace {

using GraphPtr = std::shared_ptr<Graph>;

const SessionOptions kBf16{.threads = 2, .precision = Precision::kBF16, .disabled_rules = {"all"}};

bool has_bf16() { return with_bf16(best_isa()); }

template <class F>
Tensor mapped(const Tensor& tensor, F f) {
  Tensor result = Tensor::copy_of(tensor);
  for (float& x : result.as<float>()) x = f(x);
  return result;
}

// To eight significant bits, with ties to even.
float rounded(float x) {
  int exponent = 0;
  const float fraction = std::frexp(x, &exponent);
  return std::ldexp(std::nearbyint(fraction * 256), exponent - 8);
}

template <class Op>
GraphPtr product(const Op& op, const Tensor& x, const Tensor& weights) {
  const auto graph = std::make_shared<Graph>();
  graph->add_output(emit(op, {graph->add_input(x.type), graph->add_constant(weights)}));
  return graph;
}

std::string kernel_of(const GraphPtr& graph, const SessionOptions& options = kBf16) {
  return Session(Model::of(graph), options).plan().steps.back().kernel;
}

// The result is the reference's on rounded operands, and so within 2^-7 of each product's size.
template <class Op>
void check(Random& random, const Op& op, const Shape& input, const Shape& shape) {
  // A cut at nine bits makes about half of the numbers ties.
  const auto tie = [&](float x) {
    return random.chance(0.5) ? x : std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~0x7fffU);
  };
  const Tensor x = mapped(random.tensor({DType::kF32, input}), tie);
  const Tensor weights = mapped(random.tensor({DType::kF32, shape}), tie);
  const auto reference = [&](auto f) {
    return run_plain(product(op, x, mapped(weights, f)), {mapped(x, f)}).front();
  };
  const GraphPtr graph = product(op, x, weights);
  SCOPED_TRACE(to_string(*graph));
  EXPECT_THAT(kernel_of(graph), ::testing::StartsWith(has_bf16() ? "gemm_bf16" : "gemm_f32"));
  const Tensor got = run(graph, {x}, kBf16).front(), exact = reference(std::identity());
  EXPECT_TRUE(matches(got, has_bf16() ? reference(rounded) : exact, 1e-5));
  const Tensor sizes = reference([](float value) { return std::abs(value); });
  for (int64_t i = 0; i < got.type.elements(); ++i) {
    ASSERT_NEAR(got.as<float>()[i], exact.as<float>()[i], sizes.as<float>()[i] / 127);
  }
}

TEST(Bf16, MatMulOnEveryTile) {
  Random random(0);
  for (const int64_t columns : {16, 30, 48, 53, 150}) {
    for (int64_t rows = 1; rows <= 9 && !HasFailure(); ++rows) {
      const int64_t depth = 2 * random.integer(8, 26);
      const bool transposed = random.chance(0.5);
      check(random, ops::MatMul{transposed}, {rows, depth},
            transposed ? Shape{columns, depth} : Shape{depth, columns});
    }
  }
}

TEST(Bf16, Convolutions) {
  Random random(0);
  for (int round = 0; round < 12 && !HasFailure(); ++round) {
    ops::Conv op{.padding = random.pick({Padding::valid(), Padding::same_upper()}),
                 .groups = random.pick({1, 1, 2})};
    op.window.strides = {random.integer(1, 2), random.integer(1, 2)};
    op.window.dilations = {1, random.integer(1, 2)};
    const int64_t inputs = random.pick({4, 6, 18});
    check(random, op, {1, random.integer(2, 6), random.integer(5, 9), op.groups * inputs},
          {op.groups * random.integer(3, 20), 2, 3, inputs});
  }
  ops::TransposedConv up;
  up.window.strides = {2, 2};
  check(random, up, {1, 3, 4, 16}, {17, 3, 2, 16});
}

TEST(Bf16, OnlyWhereAskedAndWhereWordsAreWhole) {
  Random random(0);
  const auto matmul = [&](int64_t depth) {
    return product(ops::MatMul{}, random.tensor({DType::kF32, {3, depth}}),
                   random.tensor({DType::kF32, {depth, 32}}));
  };
  EXPECT_THAT(kernel_of(matmul(33)), ::testing::StartsWith("gemm_f32"));
  EXPECT_THAT(kernel_of(matmul(32), {}), ::testing::StartsWith("gemm_f32"));
}

}  // namespace
}  // namespace twite::testing
