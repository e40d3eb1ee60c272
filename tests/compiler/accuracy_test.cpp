#include <algorithm>
#include <cmath>

#include "quantize/equalize.h"
#include "quantize/judge.h"
#include "quantize/search.h"
#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Optional;
using ::testing::UnorderedElementsAre;
using Function = ops::Binary::Function;
using quant::LayerIndices;

const Type kInput{DType::kF32, {1, 6, 6, 8}};

Samples samples_of(const Graph& graph, size_t count) {
  return {count, [&graph](size_t index) {
            Random random(index);
            return random_inputs(graph, random);
          }};
}

// Layers whose channels differ in size by up to 64 times.
class Uneven {
 public:
  Value constant(const Shape& shape) {
    return graph->add_constant(random_.tensor({DType::kF32, shape}));
  }

  Value conv(Value x, int64_t outputs, Clamp clamp = {}, int64_t groups = 1) {
    const Tensor weights = random_.tensor({DType::kF32, {outputs, 1, 1, x.dim(-1) / groups}});
    const int64_t width = x.dim(-1) / groups;
    for (int64_t i = 0; float& weight : weights.as<float>()) {
      weight *= std::ldexp(4.0F, -static_cast<int>(i++ / width % 7));
    }
    const Value bias = graph->add_constant(random_.tensor({DType::kF32, {outputs}}, 0, 0.05));
    return emit(ops::Conv{.window = window(1), .groups = groups, .clamp = clamp},
                {x, graph->add_constant(weights), bias});
  }

  static Window window(int64_t size) { return {.size = {size, size}}; }

  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  Value input = graph->add_input(kInput);

 private:
  Random random_{1};
};

struct Path {
  std::string name;
  bool passes;  // Whether gains can pass along it.
  std::function<Value(Uneven&, Value)> build;
};

std::vector<Path> paths() {
  using enum ops::Unary::Function;
  const auto shuffled = [](Uneven&, Value x) {
    return reshape(transpose(reshape(x, {36, 2, 4}), {0, 2, 1}), x.shape());
  };
  const auto filled = [](Uneven&, Value x) {
    return pad(x, {0, 1, 1, 0}, {0, 0, 0, 0}, ops::Pad::Mode::kConstant, scalar_like(x, 1));
  };
  return {
      {"relu", true, [](Uneven&, Value x) { return relu(x); }},
      {"leaky relu", true, [](Uneven&, Value x) { return unary(kLeakyRelu, x, 0.1F); }},
      {"prelu", true,
       [](Uneven& u, Value x) { return binary(Function::kPrelu, x, u.constant({8})); }},
      {"pool", true, [](Uneven&, Value x) { return emit(ops::MaxPool{Uneven::window(2)}, {x}); }},
      {"mean", true,
       [](Uneven&, Value x) { return reduce(ops::Reduce::Function::kMean, x, {1, 2}); }},
      {"pad", true, [](Uneven&, Value x) { return pad(x, {0, 1, 1, 2}, {0, 1, 1, 3}); }},
      {"depthwise", true, [](Uneven& u, Value x) { return u.conv(x, 16, Clamp::relu(), 8); }},
      {"groups", true, [](Uneven& u, Value x) { return u.conv(x, 6, Clamp::relu(), 2); }},
      {"residual", true, [](Uneven& u, Value x) { return x + u.conv(relu(x), 8); }},
      {"gate", true, [](Uneven& u, Value x) { return x * sigmoid(u.conv(x, 8)); }},
      {"concat", true,
       [](Uneven& u, Value x) { return concat({u.input, slice(x, 3, 1, 3, 2)}, 3); }},
      {"shuffle", true, shuffled},
      {"dense", true, [](Uneven& u, Value x) { return matmul(x, u.constant({8, 5})); }},
      {"relu6", false, [](Uneven&, Value x) { return clamp(x, Clamp::relu6()); }},
      {"tanh", false, [](Uneven&, Value x) { return tanh(x); }},
      {"square", false, [](Uneven&, Value x) { return x * x; }},
      {"shift", false, [](Uneven& u, Value x) { return x + u.constant({8}); }},
      {"sum with the input", false, [](Uneven& u, Value x) { return x + u.input; }},
      {"pad with ones", false, filled},
      {"channel sum", false,
       [](Uneven&, Value x) { return reduce(ops::Reduce::Function::kSum, x, {3}); }},
      {"output", false, [](Uneven& u, Value x) { return u.graph->add_output(x), x; }},
  };
}

TEST(Equalize, KeepsTheFunctionAndScalesOnlyWhereItMay) {
  for (const Path& path : paths()) {
    SCOPED_TRACE(path.name);
    Uneven u;
    u.graph->add_output(u.conv(path.build(u, u.conv(u.input, 8)), 4));
    const auto even = quant::equalize(Model::of(u.graph), samples_of(*u.graph, 4), {.threads = 1});
    ASSERT_EQ(even.has_value(), path.passes);
    if (!even) continue;
    Random random(99);
    const std::vector inputs = {random.tensor(kInput, -10, 10)};  // Far beyond the samples.
    EXPECT_TRUE(matches(run_plain(even->graph, inputs), run_plain(u.graph, inputs)));
  }
}

TEST(Equalize, LeavesAFusedRelu6Alone) {
  Uneven u;
  u.graph->add_output(u.conv(u.conv(u.input, 8, Clamp::relu6()), 4));
  EXPECT_FALSE(quant::equalize(Model::of(u.graph), samples_of(*u.graph, 4), {.threads = 1}));
}

TEST(Judge, MeasuresEachPartOfARearrangedConcatenation) {
  const auto model = [](double factor) {
    const auto graph = std::make_shared<Graph>();
    const Value x = graph->add_input(kInput);
    graph->add_output(to_channels_first(concat({x * 4, x * (3 * factor)}, 3)));
    return Model::of(graph);
  };
  const Model floats = model(1);
  const quant::Errors errors =
      quant::Judge(floats, samples_of(*floats.graph, 3), {.threads = 1}).errors(model(1.5));
  ASSERT_EQ(errors.outputs.size(), 3);
  EXPECT_NEAR(errors.outputs[0].error, 1.5 / 5, 1e-6);
  EXPECT_EQ(errors.outputs[1].error, 0);
  EXPECT_EQ(errors.outputs[2].name, "output0, part 2 of 2");
  EXPECT_NEAR(errors.outputs[2].error, 0.5, 1e-6);
  EXPECT_GT(errors.bound, errors.largest);
  EXPECT_EQ(
      quant::Judge(floats, samples_of(*floats.graph, 3), {.threads = 1}).errors(model(NAN)).largest,
      INFINITY);
}

TEST(Search, FindsAFewHarmfulLayersAmongAThousandInBoundedTrials) {
  std::vector<double> truth(1000, 0.001);
  truth[3] = 0.2, truth[500] = 0.5, truth[999] = 0.1;
  size_t trials = 0;
  const auto error = [&](LayerIndices layers) {
    ++trials;
    double sum = 0;
    for (const size_t i : layers) sum = std::hypot(sum, truth[i]);
    return sum;
  };
  EXPECT_THAT(quant::measure_harms(truth.size(), error, {}),
              ::testing::Pointwise(::testing::DoubleNear(1e-9), truth));
  EXPECT_LE(trials, quant::kMaxHarmTrials);
}

TEST(Search, DropsHarmfulLayersThatProveNeedless) {
  const std::vector harms = {0.1, 0.9, 0.5, 0.7, 0.0};
  const auto needing = [&](std::vector<size_t> needed) {
    const auto suffices = [&](LayerIndices kept) {
      return std::all_of(needed.begin(), needed.end(),
                         [&](size_t i) { return std::count(kept.begin(), kept.end(), i) == 1; });
    };
    return quant::fewest_layers(harms, suffices, {});
  };
  EXPECT_THAT(needing({}), Optional(ElementsAre()));
  EXPECT_THAT(needing({0, 3}), Optional(UnorderedElementsAre(0, 3)));
  EXPECT_THAT(needing({4}), Optional(ElementsAre(4)));
  EXPECT_EQ(needing({0, 1, 2, 3, 4}), std::nullopt);
}

}  // namespace
}  // namespace twite::testing
