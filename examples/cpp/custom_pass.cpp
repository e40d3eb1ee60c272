// Adds a rewrite to those that every session applies, and shows its effect on a plan.
#include <cstdio>

#include "twite/twite.h"

using namespace twite;

int main() {
  const Pattern x;
  const Rule fuse_rsqrt = rule("fuse-rsqrt", 1 / unary(ops::Unary::Function::kSqrt, x),
                               [=](Match& match) { return rsqrt(match[x]); });
  register_pass("reciprocal-roots", [=](Graph& graph) { apply_rules(graph, {&fuse_rsqrt, 1}); });

  const auto graph = std::make_shared<Graph>();
  const Value input = graph->add_input({DType::kF32, {}});
  graph->add_output(scalar_like(input, 1) / sqrt(input));

  const float sixteen = 16;
  for (const bool enabled : {false, true}) {
    SessionOptions options;
    if (!enabled) options.disabled_rules = {"reciprocal-roots"};
    Session session(Model::of(graph), options);
    std::printf("%s the pass:", enabled ? "with" : "without");
    for (const StepInfo& step : session.plan().steps) std::printf(" %s", step.operators.c_str());
    std::printf(" -> %g\n", session.run({{input.type(), &sixteen}})[0].as<float>()[0]);
  }
}
