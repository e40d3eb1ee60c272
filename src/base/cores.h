// How many threads this process can keep busy.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace twite {

// The numbers of the logical processors that the calling thread may run on. Never empty.
std::vector<int> allowed_processors();

// The physical cores among `processors`, or fewer if a cgroup allows less time than that. Reads
// /proc and /sys under `root`.
int usable_cores(std::span<const int> processors, const std::string& root = "");

}  // namespace twite
