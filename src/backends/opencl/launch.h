// One call of a kernel, with its arguments set as far as they are known before a run.
#pragma once

#include <mutex>

#include "backends/opencl/kernel.h"

namespace twite::opencl {

class Launch {
 public:
  Launch(std::shared_ptr<Context> context, const Kernel& kernel);

  Program& program() const { return program_; }
  void bind();  // Once the program is built.

  void enqueue(const DeviceArgs& args) const;  // From any thread.

 private:
  template <class T>
  void set(cl_uint index, const T& value) const;

  std::shared_ptr<Context> context_;
  Program& program_;
  Grid grid_;
  std::vector<Kernel::Argument> arguments_;
  std::vector<std::pair<cl_uint, const Kernel::Argument*>> varying_;  // With their positions.
  Handle<cl_kernel> kernel_;
  mutable std::mutex mutex_;  // A kernel object holds one set of arguments.
};

}  // namespace twite::opencl
