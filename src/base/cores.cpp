#include "base/cores.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <set>
#include <thread>

#include <sched.h>

#include "twite/error.h"

namespace twite {
namespace {

// Two hyperthreads share one core's multipliers, which a single kernel already fills.
size_t physical_cores(std::span<const int> processors, const std::string& root) {
  std::set<std::string> cores;
  for (const int processor : processors) {
    std::string siblings = std::to_string(processor);
    std::ifstream(formatted("{}/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", root,
                            processor)) >>
        siblings;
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

// A quota is rounded down: one that runs out stops every thread until its next period.
int usable_cores(std::span<const int> processors, const std::string& root) {
  const auto cores = static_cast<double>(physical_cores(processors, root));
  return static_cast<int>(std::max(1.0, std::min(cores, cgroup_quota(root))));
}

}  // namespace twite
