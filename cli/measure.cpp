// twite bench and twite profile
#include <chrono>
#include <cmath>
#include <fstream>
#include <numeric>

#include "commands.h"
#include "inputs.h"
#include "sources.h"
#include "twite/files.h"
#include "twite/opencl.h"
#include "twite/pages.h"

namespace twite::cli {
namespace {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

double time_run(Session& session, const Feed& feed) {
  const Stopwatch watch;
  session.run(feed.views());
  return watch.seconds();
}

// Lets caches and clocks settle, and thereby learns how many runs fill a second.
Setting warm_up(Session& session, const Feed& feed, const Options& options) {
  constexpr double kWarmUpSeconds = 0.05;
  const Stopwatch watch;
  double fastest = time_run(session, feed);
  while (watch.seconds() < kWarmUpSeconds) fastest = std::min(fastest, time_run(session, feed));
  const int runs =
      options.runs > 0 ? options.runs : static_cast<int>(std::clamp(1 / fastest, 5., 1e4));
  const bool on_reference = options.session.backend == BackendKind::kReference;
  return {options.model, on_reference ? "reference" : std::string(session.instruction_set()),
          session.threads(), runs,
          session.device() != nullptr ? std::optional(*session.device()) : std::nullopt};
}

Statistics statistics_of(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  const auto percentile = [&](size_t percent) {  // By nearest rank.
    return times[(times.size() * percent + 99) / 100 - 1];
  };
  const double sum = std::accumulate(times.begin(), times.end(), 0.0);
  return {{"min", times.front()},  {"p50", percentile(50)},
          {"p90", percentile(90)}, {"p99", percentile(99)},
          {"max", times.back()},   {"mean", sum / static_cast<double>(times.size())}};
}

// Not from getrusage, whose figure starts at that of the process that launched this one.
size_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

bool is_on_cpu(const StepInfo& step) { return step.backend != "opencl" && !is_transfer(step); }

ProfiledStep against(const MachineLimits& limits, const StepInfo& step) {
  const double arithmetic = limits.arithmetic_seconds(step.multiply_adds, step.factors);
  const double memory = limits.memory_seconds(step.bytes);
  return {step, std::max(arithmetic, memory), arithmetic > memory ? "arithmetic" : "memory"};
}

void add_step(KernelTotal& total, const ProfiledStep& step) {
  total.steps += 1;
  total.seconds += step.seconds;
  total.multiply_adds += step.multiply_adds;
  total.bytes += step.bytes;
  total.least_seconds += step.least_seconds;
  total.is_rated = total.is_rated && !step.limit.empty();
}

}  // namespace

BenchReport bench(const Options& options) {
  BenchReport report;
  const Stopwatch opening;
  open_device(options.session);
  report.context_seconds = opening.seconds();
  const Stopwatch loading;
  Session session(load_protected(options), options.session);
  report.load_seconds = loading.seconds();

  const Feed feed(session.inputs(), options, Feed::Missing::kSeed);
  report.first_run_seconds = time_run(session, feed);
  if (!options.session.cache.empty()) report.cache = session.cache_info();
  report.setting = warm_up(session, feed, options);
  std::vector<double> times(report.setting.runs);
  for (double& seconds : times) seconds = time_run(session, feed);
  report.latency_seconds = statistics_of(times);
  if (session.device() != nullptr) {
    for (double& seconds : times) seconds = session.time_on_device(feed.views());
    report.device_seconds = statistics_of(times);
  }
  report.peak_resident_bytes = peak_resident_bytes();

  std::vector<Shape> shapes;
  for (const ConstView& input : feed.views()) shapes.push_back(input.shape());
  const PlanInfo plan = session.plan(shapes);
  report.arena_bytes = plan.arena_bytes;
  report.device_arena_bytes = plan.device_arena_bytes;
  return report;
}

ProfileReport profile(const Options& options) {
  Session session(load_protected(options), options.session);
  const Feed feed(session.inputs(), options, Feed::Missing::kSeed);
  session.run(feed.views());
  ProfileReport report{.setting = warm_up(session, feed, options), .total = {"total"}};
  const PlanInfo plan = session.profile(feed.views(), report.setting.runs);
  if (session.device() == nullptr || std::any_of(plan.steps.begin(), plan.steps.end(), is_on_cpu)) {
    report.limits = session.measure_limits();
  }
  for (const StepInfo& step : plan.steps) {
    report.steps.push_back(report.limits && is_on_cpu(step) ? against(*report.limits, step)
                                                            : ProfiledStep{step});
  }

  std::map<std::string, KernelTotal> kernels;
  for (const ProfiledStep& step : report.steps) {
    add_step(kernels.try_emplace(step.kernel, KernelTotal{step.kernel}).first->second, step);
    add_step(report.total, step);
  }
  for (const auto& [name, total] : kernels) report.kernels.push_back(total);
  std::sort(report.kernels.begin(), report.kernels.end(),
            [](const KernelTotal& a, const KernelTotal& b) { return a.seconds > b.seconds; });
  if (!options.trace.empty()) write_file(options.trace, trace_of(report));
  if (!options.html.empty()) write_file(options.html, to_html(session.model(), plan));
  return report;
}

}  // namespace twite::cli
