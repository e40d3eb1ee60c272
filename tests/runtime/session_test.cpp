#include "twite/session.h"

#include <thread>

#include "runtime/arena.h"
#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

using ::testing::ElementsAre;

Model model_of(const std::vector<Type>& inputs,
               const std::function<std::vector<Value>(Values)>& build) {
  const auto graph = std::make_shared<Graph>();
  for (const Type& type : inputs) graph->add_input(type);
  for (const Value output : build(graph->inputs())) graph->add_output(output);
  return Model::of(graph);
}

// Keeps the positive elements of a vector.
struct Positives {
  static constexpr std::string_view kName = "positives";

  static std::vector<Tensor> evaluate(Inputs in, GraphRunner& /*runner*/) {
    std::vector<double> values = to_reals(in[0]);
    std::erase_if(values, [](double x) { return x <= 0; });
    return {Tensor::from_reals(in[0].type.with_shape({std::ssize(values)}), values)};
  }
};

// (x, scale): the same bytes under a scale that only a run knows.
struct Rescaled {
  static constexpr std::string_view kName = "rescaled";
  static constexpr Traits kTraits = {.min_operands = 2};

  static std::vector<Tensor> evaluate(Inputs in, GraphRunner& /*runner*/) {
    const Element element(in[0].dtype(), in[1].as<float>()[0], 0);
    return {Tensor::copy_of({in[0].type.with_element(element), in[0].data})};
  }
};

TEST(Session, NamesWhatIsWrongWithAnInput) {
  Session session(
      model_of({{DType::kF32, {kUnknownDim, 2}}}, [](Values in) { return std::vector{-in[0]}; }));
  EXPECT_THAT([&] { session.run({f32({3}, {0})}); },
              fails_with(R"(input "input0" has shape [3], but the model needs float32[?,2])"));
  EXPECT_THAT([&] { session.run({integers(DType::kI8, {1, 2}, {0})}); }, fails_with("type int8"));
  EXPECT_THAT([&] { session.run({}); }, fails_with("takes 1 input, but was given 0"));
  EXPECT_THAT(to_reals(session.run({f32({1, 2}, {1, 2})})[0]), ElementsAre(-1, -2));
}

TEST(Session, TakesNewAndEmptyShapes) {
  Session session(model_of({{DType::kF32, {kUnknownDim}}},
                           [](Values in) { return std::vector{in[0] * in[0]}; }));
  for (const int64_t size : {3, 0, 1000, 3}) {
    EXPECT_TRUE(matches(session.run({f32({size}, {3})})[0], f32({size}, {9})));
  }
}

TEST(Session, ReturnsInputsConstantsAndRepeatsAsOutputs) {
  Session session(model_of({{DType::kF32, {2}}}, [](Values in) {
    const Value negated = -in[0];
    return std::vector{reshape(in[0], {1, 2}), scalar_like(in[0], 7), negated, negated,
                       relu(negated)};
  }));
  const Tensor input = f32({2}, {1, -2});
  const auto outputs = session.run({input});
  input.as<float>()[0] = 99;
  EXPECT_THAT(to_reals(outputs[0]), ElementsAre(1, -2));
  EXPECT_THAT(to_reals(outputs[1]), ElementsAre(7));
  EXPECT_THAT(to_reals(outputs[3]), ElementsAre(-1, 2));
  EXPECT_THAT(to_reals(outputs[4]), ElementsAre(0, 2));
}

TEST(Session, TakesItsOwnOutputsAsInputs) {
  const Type type{DType::kF32, {1}};
  Session session(
      model_of({type, type}, [](Values in) { return std::vector{in[1], in[0] + in[1]}; }));
  auto pair = session.run({f32({1}, {0}), f32({1}, {1})});
  for (int i = 0; i < 9; ++i) pair = session.run(pair);
  EXPECT_THAT(to_reals(pair[0]), ElementsAre(55));
}

TEST(Session, ResumesPlanningAfterSizesThatDependOnData) {
  const ops::Composite first{"first", 1, [](Graph& /*graph*/, Values in) {
                               return std::vector{slice(in[0], 0, 0, known_integer(in[1]))};
                             }};
  Session session(model_of({{DType::kF32, {4}}, {DType::kI32, {}}}, [&](Values in) {
    const Value kept = emit(Positives{}, {emit(first, {-in[0], in[1] + 1})});
    return std::vector{kept + kept, in[0] * 3};
  }));
  EXPECT_FALSE(session.plan().complete);
  const Tensor x = f32({4}, {1, -2, -3, -4});
  const auto run_with = [&](int64_t n) { return session.run({x, integers(DType::kI32, {}, {n})}); };
  EXPECT_THAT(to_reals(run_with(2)[0]), ElementsAre(4, 6));
  EXPECT_THAT(to_reals(run_with(0)[0]), ElementsAre());
  EXPECT_THAT([&] { run_with(9); }, fails_with("does not fit"));
  EXPECT_THAT(to_reals(run_with(3)[0]), ElementsAre(4, 6, 8));
  EXPECT_THAT(to_reals(run_with(2)[1]), ElementsAre(3, -6, -9, -12));
}

TEST(Session, PlansAnewForAnotherQuantization) {
  Session session(model_of({{DType::kI8, {1}}, {DType::kF32, {}}}, [](Values in) {
    return std::vector{emit(ops::Dequantize{}, {emit(Rescaled{}, {in[0], in[1]})})};
  }));
  for (const double scale : {1, 2, 1}) {
    EXPECT_THAT(to_reals(session.run({integers(DType::kI8, {1}, {3}), f32({}, {scale})})[0]),
                ElementsAre(3 * scale));
  }
}

TEST(Session, CarriesStateUntilReset) {
  const Type type{DType::kF32, {1}};
  Model model = model_of({type, type}, [](Values in) { return std::vector(2, in[0] + in[1]); });
  model.inputs.pop_back();
  model.outputs.pop_back();
  model.initial_state = {f32({1}, {100})};
  Session session(model);
  const auto step = [](Session& s) { return to_reals(s.run({f32({1}, {1})})[0])[0]; };
  EXPECT_EQ(step(session), 101);
  const Tensor one = f32({1}, {1});
  session.profile(std::vector<ConstView>{one}, 3);
  Session clone = session.clone();
  EXPECT_EQ(step(session), 102);
  EXPECT_EQ(step(clone), 101);
  session.reset();
  EXPECT_EQ(step(session), 101);
}

TEST(Session, ClonesRunSideBySide) {
  const Tensor weights = Random(1).tensor({DType::kF32, {32, 32}});
  const Model model = model_of({{DType::kF32, {kUnknownDim, 32}}}, [&](Values in) {
    return std::vector{emit(ops::MatMul{}, {in[0], in[0].graph().add_constant(weights)})};
  });
  const Session session(model, {.threads = 2});
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      Session clone = session.clone();
      Random random(seed);
      for (int i = 0; i < 20; ++i) {
        const Tensor x = random.tensor({DType::kF32, {random.integer(1, 9), 32}});
        EXPECT_TRUE(matches(clone.run({x})[0], run_plain(model.graph, {x})[0]));
      }
    });
  }
}

TEST(Arena, TakesLongLivesInLongGraphs) {
  std::vector<Block> blocks(2000, {64, 0, 500'000});
  blocks.push_back({64, 500'001, 500'001});
  const ArenaSize size = place_blocks(blocks);
  EXPECT_EQ(size.bytes, 2000 * 64);
  EXPECT_EQ(size.peak_live_bytes, 2000 * 64);
}

TEST(Arena, NeverOverlapsBlocksThatAreAliveTogether) {
  Random random(1);
  std::vector<Block> blocks;
  for (int step = 0; step < 300; ++step) {
    const auto life = static_cast<int>(random.pick({0, 1, 1, 2, 30}));
    blocks.push_back({static_cast<size_t>(random.integer(1, 5000)), step, step + life});
  }
  const ArenaSize size = place_blocks(blocks);
  EXPECT_LE(size.bytes, size.peak_live_bytes * 12 / 10);
  for (const Block& a : blocks) {
    ASSERT_LE(a.offset + a.size, size.bytes);
    for (const Block& b : blocks) {
      const bool together = a.first_step <= b.last_step && b.first_step <= a.last_step;
      const bool overlap = a.offset < b.offset + b.size && b.offset < a.offset + a.size;
      ASSERT_FALSE(&a != &b && together && overlap);
    }
  }
}

}  // namespace
}  // namespace twite::testing
