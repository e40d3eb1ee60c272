// Control flow, recurrence, searches and transforms, against their definitions.
#include <cmath>
#include <numbers>
#include <numeric>

#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

using ::testing::ElementsAre;

std::vector<Tensor> run_op(const Op& op, const std::vector<Tensor>& inputs) {
  const auto graph = std::make_shared<Graph>();
  for (const Tensor& input : inputs) graph->add_input(input.type);
  for (const Value result : graph->add(op, graph->inputs())) graph->add_output(result);
  return run(graph, inputs);
}

Tensor flag(bool value) { return integers(DType::kBool, {}, {value ? 1 : 0}); }

// Doubles a vector's length while the trip number is below a limit, and collects the trip numbers.
ops::Loop growing_loop() {
  const auto body = std::make_shared<Graph>();
  const Value trip = body->add_input({DType::kI64, {}});
  const Value vector = body->add_input(Type::unknown());
  const Value limit = body->add_input(Type::unknown());
  body->add_output(compare(ops::Compare::Relation::kLess, trip + 1, limit));
  body->add_output(emit(ops::Concat{}, {vector, -vector}));
  body->add_output(trip);
  return {body, 1, {trip.type()}};
}

TEST(Loop, CarriesValuesThatChangeShapeAndCollectsOthers) {
  const Tensor two = integers(DType::kI64, {}, {2});
  const auto results = run_op(growing_loop(), {flag(true), f32({1}, {1}), two});
  EXPECT_THAT(to_reals(results[0]), ElementsAre(1, -1, -1, 1));
  EXPECT_THAT(to_integers(results[1]), ElementsAre(0, 1));
  const auto untouched = run_op(growing_loop(), {flag(false), f32({1}, {1}), two});
  EXPECT_THAT(to_reals(untouched[0]), ElementsAre(1));
  EXPECT_EQ(untouched[1].type, (Type{DType::kI64, {0}}));
}

TEST(If, PlansOnlyTheBranchThatIsTaken) {
  const auto branch = [](const Shape& shape) {
    auto graph = std::make_shared<Graph>();
    graph->add_output(reshape(graph->add_input(Type::unknown()), shape));
    return graph;
  };
  const ops::If op{branch({2, 2}), branch({5})};
  EXPECT_EQ(run_op(op, {flag(true), f32({4}, {0})})[0].shape(), (Shape{2, 2}));
  EXPECT_THAT([&] { run_op(op, {flag(false), f32({4}, {0})}); }, fails_with("cannot be reshaped"));
}

TEST(Recurrent, OneOperatorEqualsItsStepsWrittenOut) {
  for (const bool reverse : {false, true}) {
    const auto build = [&](const Activation& gate) {
      auto graph = std::make_shared<Graph>();
      const auto input = [&](const Shape& shape) { return graph->add_input({DType::kF32, shape}); };
      const Value hidden = input({2, 5});
      const Value cell = input({2, 5});
      const Value bias = input({15});
      for (const RecurrentResult& result :
           {lstm({input({4, 2, 20}), input({20, 5}), hidden, reverse}, cell, {.gate = gate}),
            gru({input({4, 2, 15}), input({15, 5}), hidden, reverse}, bias, {.gate = gate})}) {
        graph->add_output(result.hiddens);
        for (const Value last : result.last) graph->add_output(last);
      }
      return graph;
    };
    const auto fused = build({});
    const auto written = build(sigmoid);
    Random random(1);
    const std::vector<Tensor> inputs = random_inputs(*fused, random);
    EXPECT_LT(fused->nodes().size(), 10);
    EXPECT_TRUE(matches(run_plain(fused, inputs), run_plain(written, inputs)));
  }
}

TEST(Fourier, EqualsTheSumThatDefinesIt) {
  for (const int64_t n : {1, 2, 7, 12, 45, 64}) {
    const Tensor x = Random(n).tensor({DType::kF64, {n, 2}});
    const std::span<const double> signal = x.as<double>();
    const Tensor want = Tensor::zeros(x.type);
    for (int64_t k = 0; k < n; ++k) {
      for (int64_t t = 0; t < n; ++t) {
        const double angle =
            -2 * std::numbers::pi * static_cast<double>(k * t) / static_cast<double>(n);
        want.as<double>()[2 * k] +=
            signal[2 * t] * std::cos(angle) - signal[2 * t + 1] * std::sin(angle);
        want.as<double>()[2 * k + 1] +=
            signal[2 * t] * std::sin(angle) + signal[2 * t + 1] * std::cos(angle);
      }
    }
    EXPECT_TRUE(matches(run_op(ops::Fourier{}, {x})[0], want, 1e-12));
    EXPECT_TRUE(matches(run_op(ops::Fourier{.inverse = true}, {want})[0], x, 1e-12));
  }
}

TEST(Search, TiesGoToTheFirst) {
  const Tensor x = f32({6}, {3, 0, 7, 3, 7, -1});
  EXPECT_THAT(to_integers(run_op(ops::TopK{.k = 3}, {x})[1]), ElementsAre(2, 4, 0));
  EXPECT_THAT(to_integers(run_op(ops::TopK{.k = 3, .largest = false}, {x})[1]),
              ElementsAre(5, 1, 0));
  EXPECT_THAT(to_integers(run_op(ops::NonZero{}, {x})[0]), ElementsAre(0, 2, 3, 4, 5));
  const auto unique = run_op(ops::Unique{.sorted = true}, {x});
  EXPECT_THAT(to_integers(unique[0]), ElementsAre(5, 1, 0, 2));
  EXPECT_THAT(to_integers(unique[1]), ElementsAre(2, 1, 3, 2, 3, 0));
  EXPECT_THAT(to_integers(unique[2]), ElementsAre(1, 1, 2, 2));
}

TEST(Scatter, CombinesRepeatsAndRefusesStrayIndices) {
  const ops::Scatter add{ops::Scatter::Combine::kAdd};
  const auto at = [&](int64_t last) {
    return run_op(add,
                  {f32({3}, {1}), integers(DType::kI32, {2, 1}, {2, last}), f32({2}, {10, 100})});
  };
  EXPECT_THAT(to_reals(at(-1)[0]), ElementsAre(1, 1, 111));
  EXPECT_THAT([&] { at(3); }, fails_with("index 3 is out of range"));
}

TEST(RandomNumbers, HaveTheRightMomentsAndChangeFromRunToRun) {
  for (const bool normal : {false, true}) {
    const ops::RandomNumbers op{{DType::kF32, {20000}}, normal, ops::RandomNumbers::seeded(1)};
    const std::vector<double> x = to_reals(run_op(op, {})[0]);
    EXPECT_NEAR(std::accumulate(x.begin(), x.end(), 0.0) / 20000, normal ? 0 : 0.5, 0.02);
    EXPECT_NEAR(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / 20000,
                normal ? 1 : 1 / 3.0, 0.03);
    EXPECT_NE(to_reals(run_op(op, {})[0]), x);
  }
}

}  // namespace
}  // namespace twite::testing
