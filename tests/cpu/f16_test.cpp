// Products that Arm may compute in f16.
#include <cmath>

#include "cpu/trial.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

using GraphPtr = std::shared_ptr<Graph>;
using ::testing::StartsWith;

const SessionOptions kF16{.threads = 2, .precision = Precision::kF16, .disabled_rules = {"all"}};

const char* expected_kernel() { return with_f16(best_isa()) ? "gemm_f16" : "gemm_f32"; }

GraphPtr product(const Op& op, const Type& x, const Tensor& weights, const Tensor& bias) {
  const auto graph = std::make_shared<Graph>();
  graph->add_output(
      emit(op, {graph->add_input(x), graph->add_constant(weights), graph->add_constant(bias)}));
  return graph;
}

std::string kernel_of(const GraphPtr& graph, const SessionOptions& options = kF16) {
  return Session(Model::of(graph), options).plan().steps.back().kernel;
}

Tensor whole_numbers(Random& random, const Shape& shape, int most) {
  Tensor tensor(Type{DType::kF32, shape});
  for (float& x : tensor.as<float>()) x = static_cast<float>(random.integer(-most, most));
  return tensor;
}

// An f16 holds every sum of a stretch of these small whole numbers, so any difference is a fault.
void expect_exact(Random& random, const Op& op, const Shape& input, const Shape& weights,
                  int64_t channels) {
  const Tensor x = whole_numbers(random, input, 4);
  const GraphPtr graph = product(op, x.type, whole_numbers(random, weights, 4),
                                 whole_numbers(random, {channels}, 100'000));
  SCOPED_TRACE(to_string(*graph));
  EXPECT_THAT(kernel_of(graph), StartsWith(expected_kernel()));
  EXPECT_TRUE(matches(run(graph, {x}, kF16), run_plain(graph, {x}), 0));
}

TEST(F16, MatMulOnEveryTile) {
  Random random(0);
  for (const int64_t columns : {16, 19, 24, 30, 35, 70}) {
    for (int64_t rows = 1; rows <= 9 && !HasFailure(); ++rows) {
      const int64_t depth = 2 * random.integer(8, rows % 3 ? 26 : 150);
      const bool transposed = random.chance(0.5);
      expect_exact(random, ops::MatMul{transposed, rows % 2 ? Clamp::relu() : Clamp{}},
                   {rows, depth}, transposed ? Shape{columns, depth} : Shape{depth, columns},
                   columns);
    }
  }
}

TEST(F16, Convolutions) {
  Random random(0);
  for (int round = 0; round < 16 && !HasFailure(); ++round) {
    ops::Conv op{.padding = random.pick({Padding::valid(), Padding::same_upper()}),
                 .groups = random.pick({1, 1, 2})};
    op.window.strides = {random.integer(1, 2), random.integer(1, 2)};
    op.window.dilations = {1, random.integer(1, 2)};
    const int64_t inputs = random.pick({4, 6, 18, 50}), outputs = op.groups * random.integer(3, 20);
    expect_exact(random, op, {1, random.integer(2, 6), random.integer(5, 9), op.groups * inputs},
                 {outputs, 2, 3, inputs}, outputs);
  }
}

// Summed in f16 alone, these positive terms would be wrong by several parts in a hundred.
TEST(F16, LongSumsStayAccurate) {
  Random random(0);
  const Tensor x = random.tensor({DType::kF32, {3, 8192}}, 0, 1);
  const GraphPtr graph = product(ops::MatMul{}, x.type,
                                 random.tensor({DType::kF32, {8192, 16}}, 0, 1), f32({16}, {0}));
  EXPECT_THAT(kernel_of(graph), StartsWith(expected_kernel()));
  EXPECT_TRUE(matches(run(graph, {x}, kF16), run_plain(graph, {x}), 1e-3));
}

TEST(F16, OnlyWhereAskedAndWhereTheWeightsFit) {
  const auto matmul = [](double weight) {
    return product(ops::MatMul{}, {DType::kF32, {3, 32}}, f32({32, 32}, {weight}), f32({32}, {0}));
  };
  EXPECT_THAT(kernel_of(matmul(-65504)), StartsWith(expected_kernel()));
  EXPECT_THAT(kernel_of(matmul(-70000)), StartsWith("gemm_f32"));
  EXPECT_THAT(kernel_of(matmul(1e-5)), StartsWith("gemm_f32"));
  EXPECT_THAT(kernel_of(matmul(1), {}), StartsWith("gemm_f32"));
}

}  // namespace
}  // namespace twite::testing
