#include "base/cores.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <numeric>
#include <set>
#include <thread>
#include <utility>

#include <sched.h>

#include "twite/error.h"

namespace twite {
namespace {

std::ifstream attribute(int processor, std::string_view name, const std::string& root) {
  return std::ifstream(formatted("{}/sys/devices/system/cpu/cpu{}/{}", root, processor, name));
}

// A file that tells a processor's speed, and the ratio that sets two kinds of core apart in it.
// Clock rates understate the difference, but also vary by a few percent within one kind.
struct Measure {
  std::string_view name;
  double step;
};
constexpr Measure kMeasures[] = {{"cpu_capacity", 1.4}, {"cpufreq/cpuinfo_max_freq", 1.15}};

// Those above the lowest step in speed, so that middle cores stay with a lone prime one. A
// processor whose speed cannot be read is not held to be little.
std::vector<int> without_little(std::span<const int> processors, const std::string& root) {
  std::vector<int> kept(processors.begin(), processors.end());
  for (const auto& [name, step] : kMeasures) {
    std::map<double, std::set<int>> by_speed;
    for (const int processor : processors) {
      if (double speed = 0; attribute(processor, name, root) >> speed && speed > 0) {
        by_speed[speed].insert(processor);
      }
    }
    if (by_speed.size() < 2) continue;  // Some kernels give every core the same capacity.
    std::set<int> little;
    for (auto slower = by_speed.begin(), faster = std::next(slower); faster != by_speed.end();
         slower = faster++) {
      little.merge(slower->second);
      if (faster->first < slower->first * step) continue;
      std::erase_if(kept, [&](int processor) { return little.contains(processor); });
      break;
    }
    break;
  }
  return kept;
}

// Two hyperthreads share one core's multipliers, which a single kernel already fills.
size_t physical_cores(std::span<const int> processors, const std::string& root) {
  std::set<std::string> cores;
  for (const int processor : processors) {
    std::string siblings = std::to_string(processor);
    attribute(processor, "topology/thread_siblings_list", root) >> siblings;
    cores.insert(siblings);
  }
  return cores.size();
}

// In cores, under either version of cgroups. "max", -1 and a missing file all mean no limit.
double quota_of(const std::string& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group + "/cpu.max") >> quota >> period)) {
    std::ifstream(group + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(group + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

// The least of any group above the process. A container may see only the top of that path.
double cgroup_quota(const std::string& root) {
  double least = HUGE_VAL;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && formatted(",{},", controllers).find(",cpu,") == std::string::npos)
      continue;
    for (path += '/'; path.starts_with('/');) {
      path.erase(path.rfind('/'));
      least =
          std::min(least, quota_of(formatted("{}/sys/fs/cgroup/{}{}", root, controllers, path)));
    }
  }
  return least;
}

}  // namespace

std::vector<int> allowed_processors() {
  std::vector<int> processors;
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    for (int i = 0; i < CPU_SETSIZE; ++i) {
      if (CPU_ISSET(i, &allowed)) processors.push_back(i);
    }
  } else {
    processors.resize(std::max(1U, std::thread::hardware_concurrency()));
    std::iota(processors.begin(), processors.end(), 0);
  }
  return processors;
}

void stay_on(std::span<const int> processors) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int processor : processors) CPU_SET(processor, &set);
  sched_setaffinity(0, sizeof(set), &set);
}

// A quota is rounded down: one that runs out stops every thread until its next period.
int usable_cores(std::span<const int> processors, const std::string& root) {
  const auto cores = static_cast<double>(physical_cores(without_little(processors, root), root));
  return static_cast<int>(std::max(1.0, std::min(cores, cgroup_quota(root))));
}

std::vector<int> processors_for(int threads, std::span<const int> processors,
                                const std::string& root) {
  std::vector<int> big = without_little(processors, root);
  if (big.size() == processors.size() || std::cmp_less_equal(threads, physical_cores(big, root))) {
    return big;
  }
  return {processors.begin(), processors.end()};
}

}  // namespace twite
