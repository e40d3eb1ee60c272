// What one session computes with: its threads and, if it has a device, a queue and memory there.
#pragma once

#include <optional>

#include "backends/opencl/queue.h"
#include "base/buffer.h"
#include "runtime/plan.h"

namespace twite {

class Processors {
 public:
  Processors(int threads, const std::shared_ptr<opencl::Context>& device);

  ThreadPool& pool() { return pool_; }
  int threads() const { return pool_.size(); }

  // Grows the arenas to what the plan needs. Nothing stays on the device from one plan to the next.
  Workspace workspace(const PlanInfo& plan, Buffer& arena);

 private:
  ThreadPool pool_;
  std::optional<opencl::Queue> queue_;
  opencl::Handle<cl_mem> device_arena_;
  size_t device_arena_bytes_ = 0;
};

}  // namespace twite
