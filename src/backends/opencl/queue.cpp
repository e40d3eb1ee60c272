#include "backends/opencl/queue.h"

#include <algorithm>
#include <utility>

#include "ops/checks.h"

namespace twite::opencl {
namespace {

// Mobile drivers start on nothing until it is flushed.
constexpr int kLaunchesPerFlush = 16;

// The fault word, and what kernels/indices.cl writes after it.
struct Report {
  cl_int code, size;
  cl_long index;
  cl_long has_index;
};

cl_mem buffer_of(DeviceAddress address) { return static_cast<cl_mem>(address.buffer); }

void require_driver() {
  require(driver().problem.empty(), "there is no OpenCL driver: {}", driver().problem);
}

}  // namespace

Queue::Queue(std::shared_ptr<Context> context, cl_command_queue queue)
    : context_(std::move(context)) {
  if (queue == nullptr) {
    queue_ = make_queue(0);
    return;
  }
  const Driver& cl = driver();
  const auto properties =
      query<cl_command_queue_properties>(cl.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  require(
      (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
      "the OpenCL queue runs commands out of order, but an operator's kernels need their order");
  check(cl.clRetainCommandQueue(queue), "retain the queue");
  queue_.reset(queue, cl.clReleaseCommandQueue);
}

Handle<cl_command_queue> Queue::make_queue(cl_command_queue_properties properties) const {
  cl_int status = CL_SUCCESS;
  auto* const queue =
      driver().clCreateCommandQueue(context_->handle(), context_->device().id, properties, &status);
  context_->check(status, "make a queue");
  return {queue, driver().clReleaseCommandQueue};
}

template <class Call, class... Arguments>
void Queue::enqueue(std::string_view action, Call call, Arguments... arguments) {
  require_driver();
  cl_event event = nullptr;
  context_->check(call(queue_.get(), arguments..., 0, nullptr, is_timing_ ? &event : nullptr),
                  action);
  if (event != nullptr) events_.emplace_back(event, driver().clReleaseEvent);
}

void Queue::write(DeviceAddress to, const void* from, size_t bytes) {
  enqueue("copy to the device", driver().clEnqueueWriteBuffer, buffer_of(to), CL_FALSE, to.offset,
          bytes, from);
}

void Queue::read(void* to, DeviceAddress from, size_t bytes) {
  enqueue("copy from the device", driver().clEnqueueReadBuffer, buffer_of(from), CL_FALSE,
          from.offset, bytes, to);
}

void Queue::clear(DeviceAddress to, size_t bytes) {
  static constexpr cl_uchar kZero = 0;
  enqueue("clear a buffer", driver().clEnqueueFillBuffer, buffer_of(to), &kZero, 1, to.offset,
          bytes);
}

void Queue::launch(cl_kernel kernel, const Grid& grid) {
  enqueue("launch a kernel", driver().clEnqueueNDRangeKernel, kernel, 3, nullptr, grid.items.data(),
          grid.group.data());
  if (++unflushed_ < kLaunchesPerFlush) return;
  unflushed_ = 0;
  context_->check(driver().clFlush(queue_.get()), "start its kernels");
}

Queue::Fault Queue::watch(const std::shared_ptr<const std::string>& message) {
  if (!fault_word_) fault_word_ = context_->allocate(sizeof(Report));
  if (watched_.empty() && !is_faultless_) clear({fault_word_.get()}, sizeof(Report));
  is_faultless_ = false;
  const auto position = std::find(watched_.begin(), watched_.end(), message) - watched_.begin();
  if (position == std::ssize(watched_)) watched_.push_back(message);
  return {fault_word_.get(), static_cast<cl_int>(position + 1)};
}

void Queue::wait() {
  require_driver();
  Report report{};
  if (!watched_.empty()) read(&report, {fault_word_.get()}, sizeof report);
  unflushed_ = 0;
  context_->check(driver().clFinish(queue_.get()), "finish its work");
  if (!watched_.empty()) is_faultless_ = report.code == 0;
  const auto message = report.code == 0 ? nullptr : watched_.at(report.code - 1);
  watched_.clear();
  if (!message) return;
  try {
    if (report.has_index != 0) checked_index(report.index, report.size);
  } catch (const Error&) {
    rethrow_within(*message);
  }
  throw Error(*message);
}

void Queue::abandon() {
  if (driver().problem.empty() && driver().clFinish(queue_.get()) != CL_SUCCESS) {
    context_->forget_message();
  }
  watched_.clear();
}

double Queue::time(const std::function<void()>& body) {
  wait();
  if (!timed_queue_) timed_queue_ = make_queue(CL_QUEUE_PROFILING_ENABLE);
  const auto swap_queues = [](Queue* self) {
    self->abandon();
    self->queue_.swap(self->timed_queue_);
    self->is_timing_ = !self->is_timing_;
    self->events_.clear();
  };
  swap_queues(this);
  const std::unique_ptr<Queue, decltype(swap_queues)> swap_back(this);

  body();
  const std::vector<Handle<cl_event>> events = std::exchange(events_, {});
  wait();
  cl_ulong nanoseconds = 0;
  for (const Handle<cl_event>& event : events) {
    const auto moment = [&](cl_profiling_info which) {
      return query<cl_ulong>(driver().clGetEventProfilingInfo, event.get(), which);
    };
    nanoseconds += moment(CL_PROFILING_COMMAND_END) - moment(CL_PROFILING_COMMAND_START);
  }
  return static_cast<double>(nanoseconds) * 1e-9;
}

}  // namespace twite::opencl
