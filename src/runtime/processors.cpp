#include "runtime/processors.h"

namespace twite {

Processors::Processors(int threads, const std::shared_ptr<opencl::Context>& device)
    : pool_(threads) {
  if (device) queue_.emplace(device);
}

Workspace Processors::workspace(const PlanInfo& plan, Buffer& arena) {
  arena.reserve(plan.arena_bytes);
  if (!queue_) return {arena.data(), pool_};
  if (plan.device_arena_bytes > device_arena_bytes_) {
    device_arena_ = queue_->context().allocate(plan.device_arena_bytes);
    device_arena_bytes_ = plan.device_arena_bytes;
  }
  return {arena.data(), pool_, {device_arena_.get()}, &*queue_};
}

}  // namespace twite
