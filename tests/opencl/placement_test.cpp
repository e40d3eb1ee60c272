#include <thread>

#include "backends/opencl/choice.h"
#include "backends/reference/backend.h"
#include "runtime/race.h"
#include "support/random_graph.h"
#include "twite/algebra.h"

namespace twite::testing {
namespace {

const SessionOptions kOpenCl = {.backend = BackendKind::kOpenCl, .disabled_rules = {"all"}};

// Gives its nodes a layer's name.
Value named(const std::string& name, Value x, const std::function<Value(Value)>& build) {
  const Graph::Scope scope(x.graph(), std::make_shared<Origin>(Origin{{{name, "Layer"}}}));
  return build(x);
}
Value squared(const std::string& name, Value x) {
  return named(name, x, [](Value y) { return y * y; });
}

// A letter a step: up, down, Device or Host.
std::string outline(const std::shared_ptr<Graph>& graph, const SessionOptions& options) {
  std::string text;
  for (const StepInfo& step : Session(Model::of(graph), options).plan().steps) {
    text += step.backend == "runtime" ? step.kernel[0] : step.backend == "opencl" ? 'D' : 'H';
  }
  return text;
}

SessionOptions with_host_layers(bool strict) {
  SessionOptions options = kOpenCl;
  options.pins = {{"host", BackendKind::kReference}};
  options.strict = strict;
  return options;
}

TEST(Placement, CheapIslandsStayOnTheHostUnlessStrict) {
  RandomGraph trial(0);
  const Value x = trial.input(DType::kF32, {64});
  trial.graph->add_output(squared("host", squared("island", squared("host", x))));
  EXPECT_EQ(outline(trial.graph, with_host_layers(false)), "HHH");
  EXPECT_EQ(outline(trial.graph, with_host_layers(true)), "HuDdH");
}

TEST(Placement, HalvesDoNotLeaveTheDeviceForTheReference) {
  RandomGraph trial(0);
  const Value x = trial.input(DType::kF16, {64});
  trial.graph->add_output(squared("host", squared("island", squared("host", x))));
  EXPECT_EQ(outline(trial.graph, with_host_layers(false)), "HuDdH");
}

TEST(Placement, BranchesShareTheirTurnsOnEachSide) {
  RandomGraph trial(0);
  const Value x = trial.input(DType::kF32, {64});
  for (int branch = 0; branch < 3; ++branch) {
    trial.graph->add_output(squared("last", squared("host", squared("first", x))));
  }
  EXPECT_EQ(outline(trial.graph, with_host_layers(true)), "uDDDdddHHHuuuDDDddd");
}

TEST(Placement, AnyDivisionGivesTheSameResults) {
  for_each_seed<RandomGraph>(30, [](RandomGraph& trial) {
    std::vector<Value> values = {trial.input(DType::kF32, {4, 6})};
    const auto any = [&] { return values[trial.integer(0, std::ssize(values) - 1)]; };
    for (int i = 0; i < 14; ++i) {
      const Value other = trial.chance(0.3) ? reshape(reshape(any(), {24}), {4, 6}) : any();
      const Value sum = named(i == 0 || trial.chance(0.4) ? "host" : "device", any(),
                              [&](Value x) { return x + other; });
      values.push_back(sum);
      if (trial.chance(0.8) || i == 13) trial.graph->add_output(sum);
      if (i == 0) trial.graph->add_output(sum);
    }
    EXPECT_TRUE(matches(run(trial.graph, trial.inputs, with_host_layers(trial.chance(0.5))),
                        run_plain(trial.graph, trial.inputs)));
  });
}

// The reference, with a delay in the layers of one name.
class SlowHost final : public Backend {
 public:
  std::string_view name() const override { return "slow"; }
  std::optional<std::string> validate(const Node& /*node*/) const override { return {}; }
  Step configure(const Node& node, Lowering& lowering) const override {
    Step step = reference_->configure(node, lowering);
    if (node.origin()->layers[0].name != "heavy") return step;
    step.run = [run = step.run](const KernelArgs& args) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      run(args);
    };
    return step;
  }

 private:
  std::unique_ptr<Backend> reference_ = make_reference_backend();
};

// The device, with a delay in the layers of another.
class SlowDevice final : public DeviceBackend {
 public:
  std::string_view name() const override { return "opencl"; }
  std::optional<std::string> validate(const Node& node) const override {
    return real_->validate(node);
  }
  void tune(std::span<const Node* const> /*nodes*/, const Lowering& /*lowering*/) const override {}
  void finish() const override { real_->finish(); }
  Step configure(const Node& node, Lowering& lowering) const override {
    Step step = real_->configure(node, lowering);
    ++configured;
    if (node.origin()->layers[0].name != "awkward") return step;
    step.enqueue = [enqueue = step.enqueue](const DeviceArgs& args) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      enqueue(args);
    };
    return step;
  }

  mutable int configured = 0;

 private:
  std::unique_ptr<DeviceBackend> real_ =
      make_opencl_backend(context_for(kOpenCl), kOpenCl, nullptr);
};

TEST(Auto, TakesTheFastestPlacementAndTimesSimilarSizesOnce) {
  Backends backends({.backend = BackendKind::kReference}, nullptr, nullptr);
  backends.device = std::make_unique<SlowDevice>();
  backends.host.front() = std::make_unique<SlowHost>();
  Race race(backends, context_for(kOpenCl), 1, nullptr);
  const auto sides = [&](const std::vector<std::string>& layers, int64_t size) {
    const auto stage_on = [&](BackendKind backend) {
      PlacedStage stage{{std::make_unique<Graph>()}};
      const Value x = stage.head->add_input({DType::kF32, {size}});
      for (const std::string& layer : layers) stage.head->add_output(squared(layer, x));
      stage.placement = place(stage, backends, backend, {}, false);
      return stage;
    };
    const PlacedStage chosen =
        race.choose(stage_on(BackendKind::kCpu), [&] { return stage_on(BackendKind::kOpenCl); });
    std::string text;
    for (const Node& node : chosen.head->nodes())
      text += chosen.placement.on_device.contains(&node) ? 'D' : 'H';
    return text;
  };
  EXPECT_EQ(sides({"heavy"}, 1000), "D");
  EXPECT_EQ(sides({"awkward", "awkward"}, 1000), "HH");
  EXPECT_EQ(sides({"awkward", "heavy", "awkward"}, 1000), "HDH");
  const int& configured = dynamic_cast<const SlowDevice&>(*backends.device).configured;
  const int before = configured;
  EXPECT_EQ(sides({"awkward", "heavy", "awkward"}, 1004), "HDH");
  EXPECT_EQ(configured, before);
}

TEST(DeviceSession, ClonesRunChangingShapesAtOnce) {
  const auto graph = std::make_shared<Graph>();
  const Value x = graph->add_input({DType::kF32, {kUnknownDim, 4}});
  graph->add_output(x * x + x);
  const Session session(Model::of(graph), {.backend = BackendKind::kOpenCl, .strict = true});
  std::vector<std::thread> threads;
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      Session clone = session.clone();
      Random random(seed);
      for (int i = 0; i < 40; ++i) {
        const Tensor input = random.tensor({DType::kF32, {random.pick({1, 7, 300, 2000}), 4}});
        EXPECT_TRUE(matches(clone.run({input})[0], run_plain(graph, {input})[0]));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(DeviceSession, KeepsAndResetsState) {
  const auto graph = std::make_shared<Graph>();
  const Value x = graph->add_input({DType::kF32, {2}});
  const Value total = x + graph->add_input({DType::kF32, {2}});
  graph->add_output(total * total);
  graph->add_output(total);
  Model model = Model::of(graph);
  model.inputs.pop_back();
  model.outputs.pop_back();
  model.initial_state.push_back(f32({2}, {0, 1}));
  Session session(model, {.backend = BackendKind::kOpenCl, .strict = true});

  const Tensor input = f32({2}, {1, 2});
  EXPECT_TRUE(matches(session.run({input})[0], f32({2}, {1, 9})));
  EXPECT_GT(session.time_on_device(std::vector<ConstView>{input}), 0);
  EXPECT_TRUE(matches(session.clone().run({input})[0], f32({2}, {1, 9})));
  EXPECT_TRUE(matches(session.run({input})[0], f32({2}, {4, 25})));
  session.reset();
  EXPECT_TRUE(matches(session.run({input})[0], f32({2}, {1, 9})));
}

}  // namespace
}  // namespace twite::testing
