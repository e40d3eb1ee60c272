// One seeded graph, run on the default OpenCL device and by the reference.
#pragma once

#include <cstdlib>

#include "support/random_graph.h"
#include "support/work_limit.h"

namespace twite::testing {

// A driver takes about half a second for each new program, so vary sizes freely, and what a kernel
// compiles in sparingly.
class DeviceTrial : public RandomGraph {
 public:
  using RandomGraph::RandomGraph;

  // Every step must be on the device, and the last one's kernels must be named for `kernel`.
  void expect(Value result, const std::string& kernel, double tolerance = 1e-5) {
    graph->add_output(result);
    if (!take_work(graph)) return;
    SCOPED_TRACE(to_string(*graph));
    SCOPED_TRACE(formatted("variant {}", variant));
    setenv("TWITE_OPENCL_VARIANT", std::to_string(variant).c_str(), 1);
    Session session(Model::of(graph), {.backend = BackendKind::kOpenCl, .disabled_rules = {"all"}});
    unsetenv("TWITE_OPENCL_VARIANT");

    std::string last;
    for (const StepInfo& step : session.plan().steps) {
      if (step.backend == "runtime") continue;
      EXPECT_EQ(step.backend, "opencl") << step.reason;
      last = step.kernel;
    }
    EXPECT_THAT(last, ::testing::HasSubstr(kernel));
    const std::vector<ConstView> views(inputs.begin(), inputs.end());
    std::vector<Tensor> got;
    for (const ConstView& output : session.run(views)) got.push_back(Tensor::copy_of(output));
    EXPECT_TRUE(matches(got, run_plain(graph, inputs), tolerance));
  }

  int variant = 0;  // What StepBuilder::choose gives, modulo its count.
};

inline void for_each_device_trial(int count, const std::function<void(DeviceTrial&)>& body) {
  for_each_seed(count, body);
}

}  // namespace twite::testing
