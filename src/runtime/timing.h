// Times trial plans, and copies to and from the device.
#pragma once

#include "runtime/processors.h"

namespace twite {

using NodeSeconds = std::unordered_map<const Node*, double>;

struct Timing {
  double seconds = 0;  // From inputs to outputs on the host.
  NodeSeconds nodes;   // A step's time is shared out by work_of().
};

struct CopyCost {
  double latency = 0;
  double seconds_per_byte = 0;

  double seconds(size_t bytes) const {
    return latency + seconds_per_byte * static_cast<double>(bytes);
  }
};

// A rough size for comparing nodes: multiply-adds, and bytes as several each.
double work_of(const Node& node);

class Timer {
 public:
  Timer(const Backends& backends, const std::shared_ptr<opencl::Context>& device, int threads)
      : backends_(backends), device_(device), processors_(threads, device) {}

  Timing time(const Graph& graph, const Placement& placement);  // On inputs of zeros.

  CopyCost copy_cost();  // One way.

 private:
  const Backends& backends_;
  std::shared_ptr<opencl::Context> device_;
  Processors processors_;
};

}  // namespace twite
