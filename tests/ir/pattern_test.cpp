#include "support/testing.h"
#include "twite/algebra.h"

namespace twite::testing {
namespace {

class Patterns : public ::testing::Test {
 protected:
  static bool fits(const Pattern& pattern, Value value) {
    return pattern.match(value, [](Match&) { return true; });
  }

  int64_t apply(const Rule& rule) {
    const auto note = [&](std::string_view, const Node&, std::string_view why) { reason = why; };
    const int64_t count = apply_rules(graph, {&rule, 1}, {.on_decline = note});
    verify(graph);
    return count;
  }

  Graph graph;
  const Value a = graph.add_input({DType::kF32, {3}});
  const Value b = graph.add_input({DType::kF32, {3}});
  const Pattern x;
  const Pattern y;
  const Rule swish = rule("swish", x* sigmoid(x),
                          [this](Match& m) { return unary(ops::Unary::Function::kSwish, m[x]); });
  std::string reason;
};

TEST_F(Patterns, TestOnlyWhatTheNarrowedPatternFits) {
  const Pattern narrowed = Pattern::constant().where([](Value v) {
    EXPECT_NE(v.constant(), nullptr);
    return true;
  });
  EXPECT_FALSE(fits(narrowed, a));
  EXPECT_TRUE(fits(narrowed, scalar_like(a, 2)));
}

TEST_F(Patterns, BindEachPartToOneValue) {
  EXPECT_TRUE(fits(x * sigmoid(x), a * sigmoid(a)));
  EXPECT_FALSE(fits(x * sigmoid(x), a * sigmoid(b)));
}

TEST_F(Patterns, SwapOnlyOperandsThatCommute) {
  EXPECT_TRUE(fits(x + tanh(y), tanh(b) + a));
  EXPECT_FALSE(fits(x - tanh(y), tanh(b) - a));
  EXPECT_TRUE(fits((x + y) / tanh(x), (a + b) / tanh(b)));  // The first binding is a dead end.
}

TEST_F(Patterns, MatchNumbersAsModelsWriteThem) {
  EXPECT_TRUE(fits(x * (1.0 / 6), a * 0.1666667));
  EXPECT_FALSE(fits(x * (1.0 / 6), a * 0.1667));
  EXPECT_FALSE(fits(x * 1, a * 1.0000002));
}

TEST_F(Patterns, SkipNodesOfUnknownShape) {
  const Value dynamic = graph.add_input({DType::kF32, {kUnknownDim}});
  graph.add_output(dynamic * sigmoid(dynamic));
  EXPECT_EQ(apply(swish), 0);
}

TEST_F(Patterns, DoNotComputeAnOutputTwice) {
  const Value gate = sigmoid(a);
  graph.add_output(gate);
  graph.add_output(a * gate);
  EXPECT_EQ(apply(swish), 0);
  EXPECT_EQ(reason, "an inner value has other uses");
}

TEST_F(Patterns, LeaveNothingOfAReplacementOfAnotherType) {
  graph.add_output(tanh(a));
  const auto is_zero = [&](Match& m) { return compare(ops::Compare::Relation::kEqual, m[x], b); };
  EXPECT_EQ(apply(rule("wrong", tanh(x), is_zero)), 0);
  EXPECT_THAT(reason, ::testing::HasSubstr("bool"));
  EXPECT_EQ(graph.nodes().size(), 1U);
}

TEST_F(Patterns, StopRulesThatNeverSettle) {
  graph.add_output(a + b);
  EXPECT_EQ(apply(rule("swap", x + y, [&](Match& m) { return m[y] + m[x]; })), 64);
}

TEST_F(Patterns, KeepExactNodesExactAndApart) {
  const Value inexact = -a;
  {
    const Graph::Scope scope(graph, std::make_shared<Origin>(Origin{.exact = true}));
    graph.add_output(b + inexact);
    graph.add_output(a + -b);
  }
  const auto subtract = [&](Match& m) { return m[x] - m[y]; };
  EXPECT_EQ(apply(rule("subtract", x + -y, subtract)), 0);
  EXPECT_EQ(apply(exact_rule("subtract", x + -y, subtract)), 1);
  EXPECT_TRUE(graph.outputs()[1].producer()->origin()->exact);
}

TEST_F(Patterns, InheritABoundedListOfLayersAlongAChain) {
  Value value = a;
  for (int i = 0; i < 20000; ++i) {
    const Graph::Scope scope(graph, std::make_shared<Origin>(Origin{{{std::to_string(i), ""}}}));
    value = relu(value);
  }
  graph.add_output(value);
  EXPECT_EQ(apply(rule("merge", relu(relu(x)), [&](Match& m) { return relu(m[x]); })), 19999);
  ASSERT_EQ(graph.nodes().size(), 1U);
  EXPECT_EQ(graph.nodes().front().origin()->layers.size(), 8U);
  EXPECT_EQ(graph.nodes().front().origin()->layers[0].name, "0");
}

}  // namespace
}  // namespace twite::testing
