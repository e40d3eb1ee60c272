// One seeded graph, run by the CPU back end on every instruction set and by the reference.
#pragma once

#include <cstdlib>
#include <functional>

#include "cpu/isas.h"
#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {

class Trial : public Random {
 public:
  // Every tenth is large enough to be shared among threads.
  explicit Trial(int seed) : Random(seed), large(seed % 10 == 9) {}

  Element bytes(double scale = 0.05) { return quantized(pick({DType::kI8, DType::kU8}), scale); }
  Element floats_or_bytes() { return chance(0.5) ? Element(DType::kF32) : bytes(); }
  std::optional<Element> output_for(Value x, double scale = 0.05) {
    return x.element().is_quantized() ? std::optional(bytes(scale)) : std::nullopt;
  }

  // Sizes on both sides of every vector width.
  int64_t channels() {
    return chance(0.5) ? integer(1, 70) : pick({2, 3, 4, 8, 16, 24, 40, 64, 72, 144});
  }

  // Short axes, and in any places two longer ones.
  Shape shape(int rank) {
    Shape result;
    for (int axis = 0; axis < rank; ++axis) result.push_back(integer(1, 4));
    result[integer(0, rank - 1)] = channels();
    int64_t& last = result[integer(0, rank - 1)];
    last = std::max(last, (large ? 40000 : integer(1, 1500)) / (result.product() / last));
    return result;
  }

  Value input(const Tensor& tensor) { return graph->add_input(inputs.emplace_back(tensor).type); }
  Value input(const Element& element, const Shape& sizes) {
    return input(tensor({element, sizes}));
  }
  Value constant(const Element& element, const Shape& sizes) {
    return graph->add_constant(tensor({element, sizes}));
  }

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

  const bool large;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  std::vector<Tensor> inputs;
};

// Stops at the first seed that fails.
inline void for_each_trial(int count, const std::function<void(Trial&)>& body) {
  for (int seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(formatted("seed {}", seed));
    Trial trial(seed);
    body(trial);
  }
}

}  // namespace twite::testing
