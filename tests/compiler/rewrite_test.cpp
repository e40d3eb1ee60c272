// The graphs that the quantizer makes, against LiteRT's quantization specification.
#include "quantize/rewrite.h"

#include <cmath>

#include "quantize/probe.h"
#include "quantize/samples.h"
#include "support/random_graph.h"

namespace twite::testing {
namespace {

using namespace ops;
using namespace quant;
using enum DType;
using ::testing::Contains;
using ::testing::HasSubstr;

class Rewriting : public ::testing::Test, public RandomGraph {
 protected:
  Rewriting() : RandomGraph(0) {}

  Value layer(Value from, int64_t outputs = 8, Clamp clamp = {}) {
    return emit(MatMul{true, clamp},
                {from, constant(kF32, {outputs, from.dim(-1)}), constant(kF32, {outputs})});
  }

  Samples samples() {
    return {4, [this](size_t index) {
              Random random(index);
              return random_inputs(*graph, random);
            }};
  }

  Rewritten rewrite(Value output, const QuantizeOptions& options = {}) {
    if (graph->outputs().empty()) graph->add_output(output);
    const Model floats = Model::of(graph);
    Rewritten result = Rewriter(floats, calibrate(floats, samples(), options), options).rewrite();
    verify(*result.model.graph);
    return result;
  }

  double error(const Model& quantized) {
    const std::vector<Tensor> sample = samples().read(0);
    const std::vector<double> want = to_reals(run_plain(graph, sample)[0]),
                              got = to_reals(run(quantized.graph, sample)[0]);
    double wrong = 0, whole = 0;
    for (size_t i = 0; i < want.size(); ++i) {
      wrong += std::pow(got[i] - want[i], 2);
      whole += std::pow(want[i], 2);
    }
    return std::sqrt(wrong / whole);
  }

  template <class T>
  static int64_t count(const Model& model) {
    const auto& nodes = model.graph->nodes();
    return std::count_if(nodes.begin(), nodes.end(), [](const Node& n) { return n.as<T>(); });
  }

  const Value x = input(kF32, {16, 64});
};

TEST_F(Rewriting, EachSchemeStoresWhatItSays) {
  struct Expected {
    Scheme scheme;
    DType result, weights, bias;
    int64_t low, high;
    double error;
  };
  const Value y = layer(x);
  for (const Expected& e : {Expected{Scheme::kInt8, kI8, kI8, kI32, -127, 127, 0.02},
                            {Scheme::kUint8, kU8, kU8, kI32, 0, 255, 0.02},
                            {Scheme::kInt16x8, kI16, kI8, kI64, -127, 127, 0.006},
                            {Scheme::kF16, kF32, kF16, kF32, -1, 1, 0.0005},
                            {Scheme::kWeightsInt8, kF32, kI8, kF32, -127, 127, 0.006},
                            {Scheme::kWeightsInt4, kF32, kI8, kF32, -8, 7, 0.09}}) {
    SCOPED_TRACE(to_string(e.scheme));
    const Rewritten r = rewrite(y, {.scheme = e.scheme});
    const Node& node = *r.values[y.id()].producer();
    Constant::Ptr weights = node.operand(1).constant();
    if (e.result == kF32) weights = weights->derivation()->operands[0];
    EXPECT_EQ(node.result().dtype(), e.result);
    EXPECT_EQ(node.operand(2).dtype(), e.bias);
    ASSERT_EQ(weights->type().dtype(), e.weights);
    EXPECT_EQ(weights->type().element.per_axis(), e.weights == kI8);
    if (e.weights != kF16) {
      EXPECT_THAT(to_integers(weights->load()),
                  ::testing::Each(::testing::AllOf(::testing::Ge(e.low), ::testing::Le(e.high))));
    }
    EXPECT_LT(error(r.model), e.error);
  }
}

TEST_F(Rewriting, SomeResultsHaveFixedScales) {
  const Value a = sigmoid(layer(x)), b = tanh(layer(a)), c = emit(Softmax{1}, {layer(b)});
  const Rewritten r = rewrite(layer(c));
  EXPECT_EQ(r.values[a.id()].element(), Element(kI8, 1.0F / 256, -128));
  EXPECT_EQ(r.values[b.id()].element(), Element(kI8, 1.0F / 128, 0));
  EXPECT_EQ(r.values[c.id()].element(), Element(kI8, 1.0F / 256, -128));
  EXPECT_EQ(rewrite({}, {.scheme = Scheme::kUint8}).values[b.id()].element(),
            Element(kU8, 1.0F / 128, 128));
  EXPECT_EQ(rewrite({}, {.scheme = Scheme::kInt16x8}).values[a.id()].element(),
            Element(kI16, 1.0F / 32768, 0));
}

TEST_F(Rewriting, MovesAndActivationsCostNoConversion) {
  const Value a = layer(x, 8, Clamp::relu6()), b = layer(x, 8, Clamp::relu6());
  const Rewritten r = rewrite(layer(transpose(concat({a, b}, 1), {1, 0})));
  EXPECT_EQ(r.values[a.id()].element(), Element(kI8, 6.0F / 255, -128));
  EXPECT_EQ(r.values[a.id()].producer()->as<MatMul>()->clamp, Clamp());
  EXPECT_EQ(count<Quantize>(r.model), 1);
  EXPECT_EQ(count<Dequantize>(r.model), 1);
  EXPECT_LT(error(r.model), 0.03);
}

TEST_F(Rewriting, DeadChannelsKeepTheirBiases) {
  const Value weights = graph->add_constant(f32({3, 2}, {0, 0, 1e-30, -1e-30, 1, -1}));
  const Value y = dense(slice(x, 1, 0, 2), weights, graph->add_constant(f32({3}, {5, -7, 0})));
  for (const Scheme scheme : {Scheme::kInt8, Scheme::kUint8, Scheme::kInt16x8}) {
    EXPECT_LT(error(rewrite(y, {.scheme = scheme}).model), 0.01) << to_string(scheme);
  }
}

TEST_F(Rewriting, DeepInt16SumsFitTheTunedKernels) {
  const Rewritten r = rewrite(layer(input(kF32, {2, 5000})), {.scheme = Scheme::kInt16x8});
  for (const StepInfo& step : Session(r.model).plan().steps) EXPECT_EQ(step.backend, "cpu");
  EXPECT_LT(error(r.model), 0.04);
}

TEST_F(Rewriting, MixedOutputsAreJoinedInFloat) {
  const Value scores = sigmoid(layer(x)), boxes = layer(x) * 100;
  Rewritten r = rewrite(concat({boxes, scores}, 1), {.integer_io = true});
  const Model model = with_integer_io(r.model, r.notes);
  EXPECT_EQ(model.inputs[0].type.dtype(), kI8);
  EXPECT_EQ(model.outputs[0].type.dtype(), kF32);
  EXPECT_THAT(r.notes, Contains(HasSubstr("joined in float")));
}

TEST_F(Rewriting, MasksAndResidualStreamsStayFloat) {
  const Value masked = layer(x, 2) + graph->add_constant(f32({2}, {0, -3.4e38}));
  const Value sum = x + layer(emit(Softmax{1}, {masked}), 64);
  const Rewritten r = rewrite(layer(emit(Normalize{1, 2, 1e-5F}, {sum})));
  EXPECT_EQ(r.values[masked.id()].dtype(), kF32);
  EXPECT_EQ(r.values[sum.id()].dtype(), kF32);
  EXPECT_THAT(r.notes, Contains(HasSubstr("a mask's")));
  EXPECT_THAT(r.notes, Contains(HasSubstr("normalize has no int8 form")));
  EXPECT_LT(error(r.model), 0.03);
}

TEST_F(Rewriting, PicturesKeepTheirBytes) {
  graph->add_output(layer(x));
  const QuantizeOptions options{.scheme = Scheme::kUint8, .integer_io = true};
  const Samples dim{1, [&](size_t) { return std::vector{f32({16, 64}, {200})}; }};
  const Model floats = Model::of(graph);
  Rewritten r = Rewriter(floats, calibrate(floats, dim, options), options).rewrite();
  const Model model = with_integer_io(r.model, r.notes);
  EXPECT_EQ(model.inputs[0].type.element, Element(kU8, 1, 0));
  EXPECT_EQ(model.graph->nodes().size(), 1U);
}

TEST_F(Rewriting, LayersCanBeKeptFloat) {
  const Value first = layer(x), second = layer(first);
  EXPECT_EQ(count<Quantize>(rewrite(second, {.keep_float = {"mat*"}}).model), 0);
  EXPECT_THAT([&] { rewrite(second, {.keep_float = {"conv"}}); }, fails_with("matches no layer"));
  const Model floats = Model::of(graph);
  const Rewritten r =
      Rewriter(floats, calibrate(floats, samples(), {}), {}).rewrite({{first.producer()}});
  EXPECT_EQ(r.values[first.id()].dtype(), kF32);
  EXPECT_EQ(r.values[second.id()].dtype(), kI8);
}

TEST_F(Rewriting, ProbesCarryState) {
  const Value state = graph->add_input(x.type()), next = state + x, watched = next * 2;
  graph->add_output(next);
  Model model{.inputs = {{.type = x.type(), .default_shape = x.shape()}},
              .initial_state = {Tensor::zeros(x.type())}};
  model.graph = graph;
  Probe probe(model, {&watched, 1}, {.threads = 1});
  for (const float want : {2.0F, 4.0F, 6.0F}) {
    EXPECT_EQ(probe.run({f32({16, 64}, {1})})[0].as<float>()[0], want);
  }
}

TEST_F(Rewriting, BadRequestsAreExplained) {
  const Model quantized = rewrite(layer(x)).model, floats = Model::of(graph);
  EXPECT_THAT([&] { calibrate(floats, {}, {}); }, fails_with("needs samples"));
  EXPECT_THAT([&] { FloatModel(quantized, {}, {}); }, fails_with("quantized already"));
  const auto reading = [&](const std::vector<Tensor>& sample) {
    return [=] {
      FloatModel(floats, {}, {}).checked({1, [=](size_t) { return sample; }}, "test").read(0);
    };
  };
  EXPECT_THAT(reading({}), fails_with("test sample 0: the model takes 1 input"));
  EXPECT_THAT(reading({integers(kU8, {16, 64}, {0})}), fails_with("has type uint8"));
  EXPECT_THAT(reading({f32({15, 64}, {0})}), fails_with("has one shape"));
}

}  // namespace
}  // namespace twite::testing
