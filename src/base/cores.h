// How many threads this process can keep busy, and where.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace twite {

// The numbers of the logical processors that the calling thread may run on. Never empty.
std::vector<int> allowed_processors();

// Keeps the calling thread on `processors`, if the system lets it.
void stay_on(std::span<const int> processors);

// The functions below read /proc and /sys under `root`.

// The physical cores among `processors` that are not little ones, or fewer if a cgroup allows less
// time than that.
int usable_cores(std::span<const int> processors, const std::string& root = "");

// Where that many threads are best kept: off the little cores, if the others are enough.
std::vector<int> processors_for(int threads, std::span<const int> processors,
                                const std::string& root = "");

}  // namespace twite
