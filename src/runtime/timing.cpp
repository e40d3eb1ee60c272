#include "runtime/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

namespace twite {
namespace {

// The least of up to twenty times, and of at least two, since the first finds everything cold.
double fastest(const std::function<void()>& body) {
  constexpr double kEnoughSeconds = 0.02;
  using Clock = std::chrono::steady_clock;
  double least = HUGE_VAL, warm_total = 0;
  for (int run = 0; run < 20 && warm_total < kEnoughSeconds; ++run) {
    const Clock::time_point start = Clock::now();
    body();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    least = std::min(least, seconds);
    if (run > 0) warm_total += seconds;
  }
  return least;
}

NodeSeconds share_out(const Graph& graph, const Plan& plan, std::span<const double> steps,
                      double whole) {
  std::vector<const Node*> makers(graph.num_values());
  for (const Node& node : graph.nodes()) makers[node.result().id()] = &node;
  // A device's clock leaves out what it costs to start each step.
  const double unexplained = std::max(0., whole - std::accumulate(steps.begin(), steps.end(), 0.));
  NodeSeconds nodes;
  for (const Node& node : graph.nodes()) nodes[&node] = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    double work = 1;
    for (const int id : plan.computed_by(i)) work += work_of(*makers[id]);
    const double seconds = steps[i] + unexplained / static_cast<double>(steps.size());
    for (const int id : plan.computed_by(i))
      nodes[makers[id]] = seconds * work_of(*makers[id]) / work;
  }
  return nodes;
}

}  // namespace

double work_of(const Node& node) {
  if (has_nothing_to_do(node)) return 0;
  const size_t read = node.operands().empty() ? 0 : node.operand(0).type().bytes();
  return static_cast<double>(multiply_adds(node)) +
         2 * static_cast<double>(read + node.result().type().bytes());
}

Timing Timer::time(const Graph& graph, const Placement& placement) {
  WeightCache weights;
  const Plan plan(graph, backends_, placement, weights, processors_.threads());
  Buffer arena;
  const Workspace workspace = processors_.workspace(plan.info(), arena);
  std::vector<Tensor> zeros;
  for (const Value input : graph.inputs()) {
    const std::span<std::byte> bytes = zeros.emplace_back(input.type()).bytes();
    std::fill(bytes.begin(), bytes.end(), std::byte{0});
  }
  const std::vector<ConstView> inputs(zeros.begin(), zeros.end());
  std::vector<ConstView> outputs;
  const auto run = [&](std::span<double> steps) {
    processors_.pool().start_run();
    plan.run(inputs, workspace, {steps}, outputs);
  };

  const double whole = fastest([&] { run({}); });
  std::vector<double> least(plan.info().steps.size(), HUGE_VAL);
  fastest([&] {
    std::vector<double> steps(least.size());
    run(steps);
    for (size_t i = 0; i < steps.size(); ++i) least[i] = std::min(least[i], steps[i]);
  });
  return {whole, share_out(graph, plan, least, whole)};
}

CopyCost Timer::copy_cost() {
  constexpr size_t kBytes = size_t{1} << 20U;
  opencl::Queue queue(device_);
  const opencl::Handle<cl_mem> there = device_->allocate(kBytes);
  std::vector<std::byte> here(kBytes);
  const auto one_way = [&](size_t bytes) {
    return fastest([&] {
             queue.write({there.get()}, here.data(), bytes);
             queue.read(here.data(), {there.get()}, bytes);
             queue.wait();
           }) /
           2;
  };
  const double latency = one_way(1);
  return {latency, std::max(0., one_way(kBytes) - latency) / kBytes};
}

}  // namespace twite
