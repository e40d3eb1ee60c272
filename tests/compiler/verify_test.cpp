// Faults are planted in a kernel, in a pass and in a model, and must each be named.
#include "twite/verify.h"

#include "explain/checks.h"
#include "support/random_graph.h"
#include "twite/algebra.h"

namespace twite::testing {
namespace {

using namespace ops;
using enum DType;
using ::testing::HasSubstr;

// Another back end, but the steps of one layer get their last result element wrong.
class FaultyBackend : public Backend {
 public:
  FaultyBackend(std::unique_ptr<Backend> sound, std::string layer)
      : sound_(std::move(sound)), layer_(std::move(layer)) {}

  std::string_view name() const override { return sound_->name(); }
  void prepare(Graph& graph) const override { sound_->prepare(graph); }
  std::optional<std::string> validate(const Node& node) const override {
    return sound_->validate(node);
  }

  Step configure(const Node& node, Lowering& lowering) const override {
    Step step = sound_->configure(node, lowering);
    if (node.origin()->layers.empty() || node.origin()->layers[0].name != layer_) return step;
    const Type type = step.outputs[0].type();
    const int64_t last = type.shape.product() - 1;
    step.rows.reset();
    step.run = [run = step.run, last, is_real = type.dtype() == kF32](const KernelArgs& args) {
      run(args);
      if (is_real) {
        args.output<float>()[last] += 0.25F;
      } else {
        args.output<uint8_t>()[last] ^= 1;
      }
    };
    return step;
  }

 private:
  std::unique_ptr<Backend> sound_;
  std::string layer_;
};

class Verifying : public ::testing::Test, public RandomGraph {
 protected:
  Verifying() : RandomGraph(0) {}
  ~Verifying() override {
    register_pass("planted", [](Graph&) {});
  }

  template <class Build>
  Value named(const std::string& name, const Build& build) {
    const Graph::Scope scope(*graph, std::make_shared<Origin>(Origin{{{name, "Layer"}}}));
    return build();
  }

  // The second layer's weights are multiplied by `gain`.
  Model network(double gain = 1) {
    const auto convolve = [&](Value x, double limit = 1) {
      const Value weights = graph->add_constant(tensor({kF32, {8, 3, 3, 8}}, -limit, limit));
      return emit(Conv{}, {x, weights, constant(kF32, {8})});
    };
    Value x = input(kF32, {1, 12, 12, 8});
    x = named("first", [&] { return convolve(x); });
    x = named("second", [&] { return convolve(x, gain); });
    x = named("squash", [&] { return tanh(x * scalar_like(x, 0.02)); });
    graph->add_output(named("third", [&] { return convolve(x); }));
    return Model::of(graph);
  }

  static VerifyReport verify_with_fault(const Model& model, const std::string& layer,
                                        std::span<const ConstView> given = {}) {
    const VerifyOptions options;
    Planner planner(model, options.session);
    auto& first = const_cast<std::unique_ptr<Backend>&>(planner.backends().host[0]);
    first = std::make_unique<FaultyBackend>(std::move(first), layer);
    std::vector<Tensor> seeded;
    for (const TensorInfo& input : model.inputs) {
      seeded.push_back(seeded_tensor(input.type, seeded.size()));
    }
    const std::vector<ConstView> views = explain::views_of(seeded);
    return explain::verify_with(planner, model, given.empty() ? views : given, options);
  }
};

TEST_F(Verifying, PassesASoundModel) {
  const VerifyReport report = verify_model(network());
  EXPECT_FALSE(report.departure);
  EXPECT_GE(report.steps, 3);
  EXPECT_GT(report.passes, 0);
  ASSERT_EQ(report.outputs.size(), 1);
  EXPECT_EQ(report.outputs[0].difference.beyond, 0);
}

TEST_F(Verifying, NamesAWrongKernel) {
  const Model model = network();
  for (const std::string layer : {"first", "second", "third"}) {
    const std::optional<Departure> found = verify_with_fault(model, layer).departure;
    if (!found) FAIL() << layer;
    EXPECT_EQ(found->kind, Departure::Kind::kStep);
    EXPECT_EQ(found->layers.at(0).name, layer);
    EXPECT_EQ(found->backend, "cpu");
    EXPECT_EQ(found->difference.beyond, 1);
    EXPECT_THAT(to_string(*found), HasSubstr(found->kernel));
  }
}

TEST_F(Verifying, SavesALayerThatShowsTheFaultAgain) {
  const std::optional<Departure> found = verify_with_fault(network(), "second").departure;
  if (!found) FAIL();
  EXPECT_EQ(std::ranges::distance(found->model.graph->nodes()), 1);
  const std::vector<ConstView> given = explain::views_of(found->inputs);
  EXPECT_TRUE(verify_with_fault(found->model, "second", given).departure);

  const std::string file = serialize_departure(*found).second;
  Session session(load_model(std::as_bytes(std::span(file))));
  EXPECT_TRUE(matches(session.run(given)[0], found->outputs[0]));
}

TEST_F(Verifying, AllowsIntegersNotOneStep) {
  const Value x = input(bytes(), {1, 40});
  const Value y = input(bytes(), {1, 40});
  graph->add_output(named("sum", [&] {
    return emit(Binary{.function = Binary::Function::kAdd, .output = bytes()}, {x, y});
  }));
  const std::optional<Departure> found = verify_with_fault(Model::of(graph), "sum").departure;
  if (!found) FAIL();
  EXPECT_TRUE(found->difference.is_integer);
  EXPECT_EQ(found->difference.error, 1);
}

TEST_F(Verifying, NamesAWrongPass) {
  const Pattern x;
  const Rule wrong =
      rule("tanh-to-sigmoid", tanh(x), [=](Match& match) { return sigmoid(match[x]); });
  register_pass("planted", [=](Graph& edited) { apply_rules(edited, {&wrong, 1}); });
  const Model model = network();

  const std::optional<Departure> found = verify_model(model).departure;
  if (!found) FAIL();
  EXPECT_EQ(found->kind, Departure::Kind::kPass);
  EXPECT_EQ(found->pass, "planted");
  EXPECT_EQ(found->layers.at(0).name, "squash");
  EXPECT_THAT(to_string(*found), HasSubstr("planted"));
  EXPECT_TRUE(verify_model(found->model, explain::views_of(found->inputs)).departure);

  EXPECT_FALSE(verify_model(model, {}, {.session = {.disabled_rules = {"planted"}}}).departure);
}

TEST_F(Verifying, NamesTheLayerInWhichTwoModelsDiffer) {
  const Model model = network();
  const auto again = [&](double gain) {
    static_cast<Random&>(*this) = Random(0);
    graph = std::make_shared<Graph>();
    return network(gain);
  };
  EXPECT_FALSE(compare_models(model, again(1)).departure);

  const std::optional<LayerMatch> found = compare_models(model, again(1.3)).departure;
  if (!found) FAIL();
  EXPECT_EQ(found->layer.name, "second");
  EXPECT_NEAR(found->error, 0.3, 0.02);
}

}  // namespace
}  // namespace twite::testing
