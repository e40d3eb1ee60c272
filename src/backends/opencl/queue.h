// Commands for a device, which it carries out in order while the host goes on.
#pragma once

#include <array>
#include <functional>

#include "backends/backend.h"
#include "backends/opencl/context.h"

namespace twite::opencl {

struct Grid {
  std::array<size_t, 3> items;  // Multiples of `group`.
  std::array<size_t, 3> group;
};

class Queue {
 public:
  // Shares `queue`, which must keep its order, or else makes its own.
  explicit Queue(std::shared_ptr<Context> context, cl_command_queue queue = nullptr);

  Context& context() const { return *context_; }
  cl_command_queue handle() const { return queue_.get(); }

  // The host's memory must be left alone until wait() or abandon() has returned.
  void write(DeviceAddress to, const void* from, size_t bytes);
  void read(void* to, DeviceAddress from, size_t bytes);

  void clear(DeviceAddress to, size_t bytes);
  void launch(cl_kernel kernel, const Grid& grid);

  // How a kernel reports bad data, such as an index out of range: it writes `code` to `word`, and
  // the next wait() throws `message`.
  struct Fault {
    cl_mem word;
    cl_int code;
  };
  Fault watch(const std::shared_ptr<const std::string>& message);

  void wait();     // Until every command is done.
  void abandon();  // Likewise, but reports nothing: for when an error is already on its way.

  // Waits for what `body` enqueues, and returns the seconds that the device spent on it.
  double time(const std::function<void()>& body);

 private:
  Handle<cl_command_queue> make_queue(cl_command_queue_properties properties) const;
  template <class Call, class... Arguments>
  void enqueue(std::string_view action, Call call, Arguments... arguments);

  std::shared_ptr<Context> context_;
  Handle<cl_command_queue> queue_;
  Handle<cl_command_queue> timed_queue_;  // Only it is profiled, which some drivers pay for.
  bool is_timing_ = false;
  std::vector<Handle<cl_event>> events_;
  Handle<cl_mem> fault_word_;
  bool is_faultless_ = false;  // The word is known to be clear, which saves a run a command.
  std::vector<std::shared_ptr<const std::string>> watched_;
  int unflushed_ = 0;
};

}  // namespace twite::opencl
