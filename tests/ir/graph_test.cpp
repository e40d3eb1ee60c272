#include "twite/graph.h"

#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::SizeIs;

const ops::Composite kReshapeTo{"reshape", 1, [](Graph& /*graph*/, Values in) {
                                  return std::vector{reshape(in[0], known_dims(in[1] + 1))};
                                }};

TEST(Graph, InfersTypesAndPrints) {
  Graph graph;
  const Value x = graph.add_input({DType::kF32, {2, 3}});
  const Graph::Scope scope(graph, std::make_shared<Origin>(Origin{{{"act", "Relu"}}}));
  graph.add_output(transpose(relu(x * 2), {1, 0}));
  verify(graph);
  EXPECT_EQ(to_string(graph), R"(graph(%0: float32[2,3]) {
  %1: float32[2,3] = binary{function=mul}(%0, float32[]{2})  # "act"
  %2: float32[2,3] = unary{function=clamp beta=inf}(%1)  # "act"
  %3: float32[3,2] = transpose{order=[1,0]}(%2)  # "act"
  return %3
}
)");
}

TEST(Graph, KeepsUseListsThroughEdits) {
  Graph graph;
  const Value x = graph.add_input({DType::kF32, {4}});
  const Value old = exp(x);
  const Value sum = old + old;
  graph.add_output(sum);
  graph.add_output(old);
  EXPECT_THAT(old.uses(), SizeIs(3));
  EXPECT_THAT([&] { graph.erase(*old.producer()); }, fails_with("are used"));

  const Graph::Scope scope(graph, *old.producer());
  const Value fresh = tanh(x);
  graph.replace(old, fresh);
  graph.erase_unused();
  verify(graph);
  EXPECT_THAT(graph.outputs(), ElementsAre(sum, fresh));
  EXPECT_THAT(x.uses(), ElementsAre(Use{fresh.producer(), 0}));
}

TEST(Graph, VerifierFindsBadOrderAndStaleTypes) {
  Graph graph;
  const Value x = graph.add_input({DType::kF32, {4}});
  const Value wide = graph.add_input({DType::kF32, {5}});
  const Value first = exp(x);
  const Value second = tanh(x);
  graph.set_operand(*first.producer(), 0, second);
  EXPECT_THAT([&] { verify(graph); }, fails_with("before it is computed"));
  graph.set_operand(*first.producer(), 0, wide);
  EXPECT_THAT([&] { verify(graph); }, fails_with("its operands give float32[5]"));
}

TEST(Graph, RefusesBadOperands) {
  Graph graph;
  Graph other;
  const Value x = graph.add_input({DType::kF32, {4}});
  EXPECT_THAT([&] { x + graph.add_input({DType::kF32, {5}}); }, fails_with("do not broadcast"));
  EXPECT_THAT([&] { x + graph.add_input({DType::kI32, {4}}); }, fails_with("float32 and int32"));
  EXPECT_THAT([&] { x + other.add_input(x.type()); }, fails_with("another graph"));
  EXPECT_THAT([&] { emit(ops::Select{}, {x}); }, fails_with("1 operands"));
  EXPECT_TRUE(graph.nodes().empty());
}

TEST(Graph, SpecialisesUnknownDimensions) {
  Graph graph;
  const Value x = graph.add_input({DType::kF32, {kUnknownDim, 6}});
  const Value shape = graph.add_constant(integers(DType::kI64, {2}, {-2, 2}));
  graph.add_output(exp(emit(kReshapeTo, {x, shape})));
  EXPECT_FALSE(graph.outputs()[0].type().is_static());

  const Type type{DType::kF32, {5, 6}};
  const auto fixed = specialize(graph, {&type, 1});
  verify(*fixed);
  EXPECT_EQ(fixed->outputs()[0].shape(), (Shape{10, 3}));
}

TEST(Graph, CompositeWaitsForTheOperandBehindWhatItNeeds) {
  Graph graph;
  const Value x = graph.add_input({DType::kF32, {6}});
  const Value result = emit(kReshapeTo, {x, graph.add_input({DType::kI64, {2}})});
  EXPECT_THAT(graph.nodes(), SizeIs(1));
  EXPECT_THAT(result.producer()->needed(), ElementsAre(1));
}

TEST(Constants, AreComputedOnlyOnDemandAndKeepTheirDigest) {
  int loads = 0;
  const Type type{DType::kF32, {40, 50}};
  const Tensor data = Random(1).tensor(type);
  const Constant::Ptr weights = Constant::lazy(type, Digest::unique(), [&] {
    ++loads;
    return Tensor(data);
  });
  const auto derive = [&](double factor) {
    Graph graph;
    return (transpose(graph.add_constant(weights), {1, 0}) * factor).constant();
  };
  EXPECT_EQ(derive(2)->digest(), derive(2)->digest());
  EXPECT_NE(derive(2)->digest(), derive(3)->digest());
  EXPECT_EQ(loads, 0);
  EXPECT_EQ(derive(2)->load().as<float>()[1], 2 * data.as<float>()[50]);
}

TEST(Constants, BorrowAlignedBytesAndCopyOthers) {
  const Tensor file = Random(1).tensor({DType::kU8, {4100}});
  const auto load_from = [&](size_t offset) {
    const auto bytes = file.bytes().subspan(offset, 4096);
    return Constant::borrowed({DType::kI32, {1024}}, Digest::unique(), bytes, nullptr)->load();
  };
  EXPECT_EQ(load_from(4).data, file.bytes().data() + 4);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(load_from(1).data) % 4, 0);
  EXPECT_EQ(load_from(1).bytes()[0], file.bytes()[1]);
}

}  // namespace
}  // namespace twite::testing
