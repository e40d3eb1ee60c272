// Sessions under limits, cancellation, many threads and many runs.
#include <atomic>
#include <fstream>
#include <thread>

#include <unistd.h>

#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

using enum DType;
using ::testing::Throws;

Model dense(int64_t width) {
  const auto graph = std::make_shared<Graph>();
  const Value x = graph->add_input({kF32, {kUnknownDim, width}});
  const Value weights = graph->add_constant(Random(1).tensor({kF32, {width, width}}));
  graph->add_output(emit(ops::MatMul{}, {x, weights}));
  return Model::of(graph);
}

// Its loops, nested so deep, go on for as long as its input is true.
Model loops(int depth) {
  const auto graph = std::make_shared<Graph>();
  const Value again = graph->add_input({kBool, {}});
  std::shared_ptr<Graph> inner;
  for (int level = 0; level < depth; ++level) {
    const auto body = std::make_shared<Graph>();
    const Value trip = body->add_input({kI64, {}});
    Value carried = body->add_input({kBool, {}});
    if (inner) carried = emit(ops::Loop{inner, 1}, {carried, carried});
    body->add_output(compare(ops::Compare::Relation::kLess, trip, scalar_like(trip, 900000)));
    body->add_output(carried);
    inner = body;
  }
  graph->add_output(emit(ops::Loop{inner, 1}, {again, again}));
  return Model::of(graph);
}

TEST(Endurance, AMemoryLimitRefusesOnlyTheRunsThatPassIt) {
  Session session(dense(64), {.threads = 1, .memory_limit = 1 << 20});
  const Tensor small = Random(2).tensor({kF32, {8, 64}}), large = Tensor::zeros({kF32, {8192, 64}});
  const Tensor want = Tensor::copy_of(session.run({small})[0]);
  EXPECT_THAT([&] { session.run({large}); }, Throws<OutOfMemory>());
  EXPECT_THAT([&] { session.run({large}); }, fails_with("the memory limit is 1048576"));
  EXPECT_TRUE(matches(session.run({small})[0], want, 0));
}

TEST(Endurance, ScratchMemoryIsChargedToItsOwnSession) {
  const auto graph = std::make_shared<Graph>();
  graph->add_output(emit(ops::Softmax{.axis = 0}, {graph->add_input({kF32, {1 << 18}})}));
  const Tensor x = Tensor::zeros({kF32, {1 << 18}});
  SessionOptions options{.backend = BackendKind::kReference};
  Session(Model::of(graph), options).run({x});
  options.memory_limit = 2 << 20;  // The result takes half, and its doubles all.
  EXPECT_THAT([&] { Session(Model::of(graph), options).run({x}); }, Throws<OutOfMemory>());
}

struct Nested {
  static constexpr std::string_view kName = "nested";

  static Type infer(Types in) { return in[0]; }
  static void reference(Inputs in, Outputs out) {
    const auto graph = std::make_shared<Graph>();
    graph->add_output(-graph->add_input(in[0].type));
    Session inner(Model::of(graph), {.backend = BackendKind::kReference});
    const ConstView result = inner.run(in)[0];
    std::ranges::copy(result.bytes(), out[0].bytes().begin());
  }
};

TEST(Endurance, AKernelMayRunASession) {
  const auto graph = std::make_shared<Graph>();
  graph->add_output(emit(Nested{}, {graph->add_input({kF32, {2}})}));
  Session session(Model::of(graph));
  const Tensor x = Tensor::from_reals({kF32, {2}}, std::array{3.0, -5.0});
  EXPECT_THAT(to_reals(session.run({x})[0]), ::testing::ElementsAre(-3, 5));
}

TEST(Endurance, NullMemoryIsRefused) {
  Session session(dense(4));
  const Tensor x = Tensor::zeros({kF32, {1, 4}});
  const ConstView input = x, no_input{x.type};
  const View no_output{x.type};
  EXPECT_THAT([&] { session.profile({&no_input, 1}, 1); }, fails_with("null or misaligned"));
  EXPECT_THAT([&] { session.run({&input, 1}, {&no_output, 1}); }, fails_with("null or misaligned"));
}

TEST(Endurance, ClonesShareTheLimitAndGiveItBack) {
  const Session session(dense(64), {.threads = 1, .memory_limit = 1 << 20});
  const Tensor x = Tensor::zeros({kF32, {2400, 64}});
  std::optional<Session> first = session.clone();
  Session second = session.clone();
  first->run({x});
  EXPECT_THAT([&] { second.run({x}); }, Throws<OutOfMemory>());
  first.reset();
  EXPECT_EQ(second.run({x})[0].shape(), x.shape());
}

TEST(Endurance, WeightsCountAgainstTheLimit) {
  Session session(dense(1024), {.threads = 1, .memory_limit = 3 << 20});
  EXPECT_THAT([&] { session.run({Tensor::zeros({kF32, {1, 1024}})}); }, Throws<OutOfMemory>());
}

TEST(Endurance, NestedLoopsShareOneLimitOfTrips) {
  Session session(loops(2), {.threads = 1});
  EXPECT_THAT([&] { session.run({integers(kBool, {}, {1})}); }, fails_with("1000000 trips"));
}

TEST(Endurance, ARunIsCancelledAndTheNextIsNot) {
  Session session(loops(2), {.threads = 1});
  session.cancel();  // Nothing is running.
  EXPECT_EQ(to_reals(session.run({integers(kBool, {}, {0})})[0])[0], 0);
  {
    const std::jthread other([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) session.cancel();
    });
    EXPECT_THAT([&] { session.run({integers(kBool, {}, {1})}); }, Throws<Cancelled>());
  }
  EXPECT_EQ(to_reals(session.run({integers(kBool, {}, {0})})[0])[0], 0);
}

// Each thread's results must be those that it would get alone, to the bit.
int count_answers(int threads, const std::function<Session&(int thread)>& session_for) {
  Session alone(dense(48), {.threads = 1});
  std::vector<Tensor> inputs, wanted;
  for (int i = 0; i < threads; ++i) {
    inputs.push_back(Random(i).tensor({kF32, {1 + i, 48}}));
    wanted.push_back(Tensor::copy_of(alone.run({inputs.back()})[0]));
  }
  std::atomic<int> answers = 0;
  std::vector<std::jthread> running;
  for (int i = 0; i < threads; ++i) {
    running.emplace_back([&, i] {
      const Tensor got(wanted[i].type);
      for (int run = 0; run < 200; ++run) {
        try {
          session_for(i).run(std::array<ConstView, 1>{inputs[i]}, std::array<View, 1>{got});
          EXPECT_TRUE(matches(got, wanted[i], 0));
          ++answers;
        } catch (const Error& error) {
          EXPECT_THAT(error.what(), ::testing::HasSubstr("in use on another thread"));
        }
      }
    });
  }
  running.clear();
  return answers;
}

TEST(Endurance, EightClonesGiveTheAnswersOfOneThread) {
  const Session session(dense(48), {.threads = 1});
  std::vector<Session> clones;
  while (clones.size() < 8) clones.push_back(session.clone());
  EXPECT_EQ(count_answers(8, [&](int thread) -> Session& { return clones[thread]; }), 8 * 200);
}

TEST(Endurance, TwoThreadsOnOneSessionGetAnErrorOrTheirOwnAnswer) {
  Session session(dense(48), {.threads = 1});
  EXPECT_GT(count_answers(2, [&](int /*thread*/) -> Session& { return session; }), 0);
}

TEST(Endurance, MemoryForOutputsMustFit) {
  Session session(dense(4), {.threads = 1});
  const std::array<ConstView, 1> inputs{{{{kF32, {0, 4}}}}};
  const Tensor wrong({kF32, {1, 4}});
  EXPECT_THAT([&] { session.run(inputs, std::array<View, 1>{wrong}); },
              fails_with("is float32[0,4], but its memory is float32[1,4]"));
}

int64_t resident_bytes() {
  int64_t size = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize();
}

TEST(Endurance, AMillionRunsLeaveMemoryFlat) {
  Session session(dense(8), {.threads = 1});
  const std::array inputs{Tensor::zeros({kF32, {1, 8}}), Tensor::zeros({kF32, {2, 8}})};
  const auto run = [&](int count) {
    for (int i = 0; i < count; ++i) session.run({inputs[i / 1000 % 2]});
  };
  run(10'000);
  const int64_t before = resident_bytes();
  ASSERT_GT(before, 0);
  run(1'000'000);
  EXPECT_LT(resident_bytes() - before, 1 << 20);  // About a byte a run.
}

}  // namespace
}  // namespace twite::testing
