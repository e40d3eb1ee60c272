// The rewrite is checked on the reference, which rounds after every node.
#include "backends/opencl/halves.h"

#include <algorithm>

#include "opencl/trial.h"

namespace twite::testing {
namespace {

using U = ops::Unary::Function;

class HalfTrial : public RandomGraph {
 public:
  using RandomGraph::RandomGraph;

  Value layer(Value x, double largest = 0.3) {
    return dense(x, graph->add_constant(tensor({DType::kF32, {32, x.dim(-1)}}, -largest, largest)));
  }
  Value start() { return layer(input(DType::kF32, {8, 32})); }

  // Returns the operators that compute in f16, in order.
  std::string rewrite(Value result, double tolerance = 1e-2, std::string_view refused = {}) {
    graph->add_output(result);
    const std::vector<Tensor> want = run_plain(graph, inputs);
    opencl::store_as_halves(*graph, [&](const Node& node) { return node.op().name() != refused; });
    verify(*graph);
    EXPECT_TRUE(matches(run_plain(graph, inputs), want, tolerance)) << to_string(*graph);
    std::string names;
    for (const Node& node : graph->nodes()) {
      if (node.result().dtype() == DType::kF16 && !node.as<ops::Cast>()) {
        names.append(names.empty() ? "" : " ") += node.op().name();
      }
    }
    return names;
  }
};

Value sum(Value x) { return reduce(ops::Reduce::Function::kSum, x, {-1}); }

TEST(Halves, RandomGraphsStayNearF32) {
  for_each_seed<HalfTrial>(200, [](HalfTrial& trial) {
    std::vector<Value> values = {trial.start()};
    const auto any = [&] { return values[trial.integer(0, std::ssize(values) - 1)]; };
    const Value mask = unary(U::kFloor, trial.constant(DType::kF32, {32})) * 1e5;
    const std::vector<std::function<Value(Value)>> steps = {
        [&](Value x) { return trial.layer(x); },
        [&](Value x) { return x + any(); },
        [&](Value x) { return x * sigmoid(any()); },
        [&](Value x) { return relu(x + trial.constant(DType::kF32, {32})); },
        [&](Value x) { return concat({slice(x, 1, 8, 24), slice(any(), 1, 0, 8)}, 1); },
        [&](Value x) { return emit(ops::Normalize{1, 2, 1e-5F}, {x}); },
        [&](Value x) { return emit(ops::Softmax{1}, {x + mask}); },
        [&](Value x) { return x * 1e6 / (sum(exp(tanh(x))) * 1e4); },
        [&](Value x) { return x * rsqrt(sum(x * x) + 1e-12); },
    };
    for (int i = 0; i < 8; ++i) {
      values.push_back(steps[trial.integer(0, std::ssize(steps) - 1)](values.back()));
    }
    EXPECT_THAT(trial.rewrite(values.back() + values[0], 2e-2),
                ::testing::Not(::testing::IsEmpty()));
  });
}

TEST(Halves, WhatMayNotFitStaysF32) {
  using Build = std::function<Value(HalfTrial&, Value)>;
  const std::vector<std::pair<std::string, Build>> cases = {
      {"matmul unary matmul", [](auto& t, Value x) { return t.layer(relu(x)); }},
      {"matmul", [](auto& t, Value x) { return t.layer(t.layer(x, 1e5)); }},
      {"matmul", [](auto& t, Value x) { return t.layer(x, 1e-8); }},
      {"matmul", [](auto& t, Value x) { return t.layer(x * 60000); }},
      {"matmul", [](auto& t, Value x) { return t.layer(x / 0.0001); }},
      {"matmul binary", [](auto&, Value x) { return sum(exp(x * 8)); }},
      {"matmul binary matmul",
       [](auto& t, Value x) {
         x = x * 200;
         return t.layer(sqrt(x * x));
       }},
      {"matmul",
       [](auto& t, Value x) { return x + cast(t.input(DType::kI32, {32}), DType::kF32); }},
      {"", [](auto&, Value x) { return unary(U::kFloor, x * 100); }},
      {"", [](auto& t, Value x) { return quantize(relu(x), t.bytes(0.01)); }},
  };
  for (const auto& [halves, build] : cases) {
    HalfTrial trial(0);
    EXPECT_EQ(trial.rewrite(build(trial, trial.start())), halves) << to_string(*trial.graph);
  }
}

TEST(Halves, AMaskThatHidesEveryKeyMakesNoNan) {
  HalfTrial trial(0);
  const Value x = reshape(trial.start(), {1, 8, 2, 16});
  const Value mask = trial.input(trial.tensor({DType::kF32, {8}}, 1, 1)) * -3.4e38;
  const Value y = trial.layer(reshape(emit(ops::Attention{}, {x, x, x, mask}), {8, 32}));
  EXPECT_EQ(trial.rewrite(y), "matmul reshape matmul");
}

TEST(Halves, NodesOnTheHostStayF32) {
  HalfTrial trial(0);
  EXPECT_EQ(trial.rewrite(trial.layer(tanh(trial.start())), 1e-2, "unary"), "matmul matmul");
}

TEST(Halves, AWidenedProductIsRestoredOnlyIfNothingIsLost) {
  for (const double weight : {0.25, 0x1p-24, 0.3, 0x1p-25, 65536.0}) {
    Graph graph;
    const Value x = cast(graph.add_input({DType::kF16, {8, 32}}), DType::kF32);
    const Value weights =
        graph.add_constant(Tensor::from_reals({DType::kF32, {4, 32}}, {{weight}}));
    graph.add_output(cast(dense(x, weights), DType::kF16));
    opencl::restore_halves(graph, [](const Node& /*node*/) { return true; });
    verify(graph);
    const bool is_restored = to_string(graph).find("float16[8,4] = matmul") != std::string::npos;
    EXPECT_EQ(is_restored, weight == 0.25 || weight == 0x1p-24) << to_string(graph);
  }
}

TEST(Halves, PinnedNodesStayF32) {
  HalfTrial trial(0);
  trial.graph->add_output(trial.layer(tanh(trial.start())));
  Session session(Model::of(trial.graph), {.backend = BackendKind::kOpenCl,
                                           .precision = Precision::kF16,
                                           .pins = {{"unary", BackendKind::kCpu}}});
  std::vector<std::string> on_cpu;
  for (const StepInfo& step : session.plan().steps) {
    if (step.backend == "cpu") on_cpu.push_back(formatted("{} {}", step.operators, step.output));
  }
  EXPECT_THAT(on_cpu, ::testing::ElementsAre("unary float32[8,32]"));
}

TEST(Halves, CastsAtTheEdgesCostNoLaunch) {
  HalfTrial trial(0);
  const Value x = to_channels_last(trial.input(DType::kF32, {1, 3, 8, 8}));
  trial.graph->add_output(tanh(trial.layer(x)));
  const SessionOptions options = {.backend = BackendKind::kOpenCl, .precision = Precision::kF16};
  std::vector<DType> stored;
  Session session(Model::of(trial.graph), options);
  for (const StepInfo& step : session.plan().steps) {
    if (step.backend != "runtime") stored.push_back(step.output.dtype());
  }
  EXPECT_THAT(stored, ::testing::ElementsAre(DType::kF16, DType::kF32));
  EXPECT_TRUE(
      matches(run(trial.graph, trial.inputs, options), run_plain(trial.graph, trial.inputs), 3e-3));
}

}  // namespace
}  // namespace twite::testing
