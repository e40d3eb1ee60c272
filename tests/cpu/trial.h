// One seeded graph, run by the CPU back end on every instruction set and by the reference.
#pragma once

#include <cstdlib>
#include <functional>

#include "cpu/isas.h"
#include "support/random_graph.h"

namespace twite::testing {

class Trial : public RandomGraph {
 public:
  using RandomGraph::RandomGraph;
  using Check = std::function<void(const Tensor& got, const Tensor& want)>;

  // Every step must be the CPU back end's, and the last one's kernel must be named for `kernel`.
  void expect(Value result, const std::string& kernel, const Check& check) {
    graph->add_output(result);
    SCOPED_TRACE(to_string(*graph));
    const Tensor want = run_plain(graph, inputs).front();
    for (const Isa isa : tested_isas()) {
      setenv("TWITE_MAX_ISA", std::string(name(isa)).c_str(), 1);
      const SessionOptions options{.threads = large ? static_cast<int>(integer(2, 3)) : 1,
                                   .disabled_rules = {"all"}};
      SCOPED_TRACE(formatted("{} on {} threads", name(isa), options.threads));
      check(run(graph, inputs, options).front(), want);
      const PlanInfo plan = Session(Model::of(graph), options).plan();
      for (const StepInfo& step : plan.steps) EXPECT_EQ(step.backend, "cpu");
      ASSERT_FALSE(plan.steps.empty());
      EXPECT_THAT(plan.steps.back().kernel, ::testing::HasSubstr(kernel));
    }
    unsetenv("TWITE_MAX_ISA");
  }
  void expect(Value result, const std::string& kernel, double tolerance = 1e-5) {
    expect(result, kernel, [=](const Tensor& got, const Tensor& want) {
      EXPECT_TRUE(matches(got, want, tolerance));
    });
  }
};

inline void for_each_trial(int count, const std::function<void(Trial&)>& body) {
  for_each_seed(count, body);
}

}  // namespace twite::testing
