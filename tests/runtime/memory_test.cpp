#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

// Graphs of vectors, run with no rewrites. The reference takes no views, so it can check them.
class Views : public ::testing::Test {
 protected:
  Value input(int64_t size, DType dtype = DType::kF32) { return graph->add_input({dtype, {size}}); }

  PlanInfo check(const std::vector<Value>& outputs) {
    for (const Value output : outputs) graph->add_output(output);
    const std::vector<Tensor> inputs = random_inputs(*graph, random);
    const SessionOptions options{.threads = 1, .disabled_rules = {"all"}};
    EXPECT_TRUE(matches(run(graph, inputs, options), run_plain(graph, inputs)))
        << to_string(*graph);
    return Session(Model::of(graph), options).plan();
  }

  static int64_t count(const PlanInfo& plan, std::string_view operators) {
    return std::count_if(plan.steps.begin(), plan.steps.end(),
                         [&](const StepInfo& step) { return step.operators == operators; });
  }

  Random random{1};
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
};

TEST_F(Views, ProducersWriteIntoNestedConcatenations) {
  const Value inner = concat({-input(3), relu(-input(70))}, 0);
  const Value outer = concat({reshape(-input(5), {1, 5}), reshape(inner, {1, 73})}, 1);
  const PlanInfo plan = check({outer, inner});
  EXPECT_EQ(count(plan, "concat"), 0);
}

TEST_F(Views, SlicesOfInputsAndResultsTakeNoStep) {
  const Value x = input(40), table = reshape(-x, {5, 8});
  const Value sum = slice(x, 0, 3, 16) + reshape(slice(table, 0, 2, 2), {16});
  EXPECT_EQ(count(check({sum, slice(table, 0, 4, 1), table}), "slice"), 0);
}

TEST_F(Views, CopiesWhatIsScatteredRepeatedOrTheCallers) {
  const Value x = input(8), y = -x, columns = reshape(relu(x), {2, 4});
  const PlanInfo plan = check({concat({y, y}, 0), concat({x, -y}, 0), slice(y, 0, 0, 4, 2),
                               concat({columns, -columns}, 1), slice(x, 0, 2, 3)});
  EXPECT_EQ(count(plan, "concat"), 3);
  EXPECT_EQ(count(plan, "slice"), 2);
}

TEST_F(Views, KeepWideElementsAligned) {
  const Value bytes = reshape(bitcast(-input(4), DType::kU8), {16});
  const Value odd = input(3, DType::kU8);
  EXPECT_EQ(count(check({concat({odd + odd, bytes}, 0)}), "concat"), 1);
}

TEST_F(Views, NeverKeepMuchMoreAlive) {
  const Value x = input(4096);
  const Value first = slice(-x, 0, 0, 4);
  const Value second = slice(relu(x), 0, 0, 4);
  EXPECT_LT(check({first + second}).arena_bytes, 4096 * 4 * 11 / 10);
}

TEST_F(Views, SurviveStepsThatWorkInPlace) {
  int64_t saved = 0;
  for (int trial = 0; trial < 300 && !HasFailure(); ++trial) {
    graph = std::make_shared<Graph>();
    std::vector<Value> values = {input(random.integer(1, 20))};
    const auto pick = [&] {
      return values.end()[-random.integer(1, std::min<int64_t>(4, std::ssize(values)))];
    };
    int64_t copies = 0;
    const auto add = [&](Value value, Value from) {
      copies += value != from;
      values.push_back(value);
    };
    for (int i = 0; i < 12; ++i) {
      const Value x = pick();
      const int64_t start = random.integer(0, x.dim(0) - 1);
      switch (random.integer(0, 4)) {
        case 0:
          add(slice(x, 0, start, random.integer(1, x.dim(0) - start)), x);
          break;
        case 1:
          add(concat({pick(), x}, 0), x);
          break;
        case 2:
          values.push_back(x + slice(x, 0, start, 1)), copies += x.dim(0) > 1;
          break;
        default:
          values.push_back(-x);
      }
    }
    std::erase_if(values, [&](Value x) { return !x.uses().empty() && random.chance(0.9); });
    // A large output leaves room for whatever the views keep alive.
    const Value large = -input(20000);
    values.push_back(large);
    const PlanInfo plan = check(values);
    saved += copies - count(plan, "slice") - count(plan, "concat");
  }
  EXPECT_GT(saved, 600);
}

}  // namespace
}  // namespace twite::testing
