// What the copies of a context share.
#pragma once

#include <mutex>

#include "backends/opencl/queue.h"
#include "library/request.h"
#include "runtime/plan.h"

namespace twite {

class Context::Impl {
 public:
  explicit Impl(const ContextOptions& options);

  BackendKind backend() const { return backend_; }
  int threads() const { return pool_.size(); }
  const std::shared_ptr<opencl::Context>& device() const { return device_; }  // May be null.

  CheckedRequest check(const Request& request) const {
    return check_request(request, backends_, backend_);
  }
  Plan plan(const CheckedRequest& request);
  void run(const Plan& plan, std::span<const DeviceAddress> bound, const Memory& scratch);

  // Calls `body` with the queue to itself. Only for a context that has a device.
  template <class Body>
  auto with_queue(const Body& body) {
    const std::scoped_lock lock(running_);
    return body(*queue_);
  }

 private:
  BackendKind backend_;
  std::shared_ptr<opencl::Context> device_;

  std::mutex planning_;
  WeightCache weights_;
  Backends backends_;

  std::mutex running_;
  ThreadPool pool_;
  std::unique_ptr<opencl::Queue> queue_;
};

}  // namespace twite
