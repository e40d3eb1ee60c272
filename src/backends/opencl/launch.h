// One call of a kernel, which lacks only the addresses of its activations.
#pragma once

#include <mutex>

#include "backends/opencl/kernel.h"

namespace twite::opencl {

class Launch {
 public:
  Launch(std::shared_ptr<Context> context, const Kernel& kernel);

  Program& program() const { return program_; }
  void bind();  // Once the program is built.
  // Once it is bound: the work-items that the kernel allows, if its work-group has more.
  std::optional<int64_t> exceeded_limit() const;

  void enqueue(const DeviceArgs& args) const;  // From any thread.

 private:
  void set(size_t index, const void* value, size_t bytes) const;

  std::shared_ptr<Context> context_;
  Program& program_;
  Grid grid_;
  std::vector<Kernel::Pointer> pointers_;
  size_t buffer_arguments_;
  Handle<cl_kernel> kernel_;
  mutable std::mutex mutex_;  // A kernel object holds one set of arguments.
  mutable std::vector<uint32_t> words_;
};

}  // namespace twite::opencl
