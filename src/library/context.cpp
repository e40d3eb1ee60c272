#include "twite/context.h"

#include <algorithm>

#include "base/buffer.h"
#include "library/context_impl.h"

namespace twite {
namespace {

std::shared_ptr<opencl::Context> open_device(const ContextOptions& options) {
  require(options.backend != BackendKind::kAuto,
          "a context cannot choose its back end, since the caller's memory is on one side");
  if (options.backend != BackendKind::kOpenCl) {
    require(options.queue == nullptr, "an OpenCL queue needs the opencl back end");
    return nullptr;
  }
  return options.queue != nullptr ? opencl::Context::of(options.queue)
                                  : opencl::Context::shared(opencl::choose_device(options.device));
}

}  // namespace

Context::Impl::Impl(const ContextOptions& options)
    : backend_(options.backend),
      device_(open_device(options)),
      backends_({.backend = backend_, .precision = options.precision}, device_, nullptr,
                opencl::Tensors::kApart),
      pool_(device_ ? 1 : thread_count(options.threads)) {
  if (device_) queue_ = std::make_unique<opencl::Queue>(device_, options.queue);
}

Plan Context::Impl::plan(const CheckedRequest& request) {
  const std::scoped_lock lock(planning_);
  Plan plan(*request.stage.head, backends_, request.placement, weights_, threads(),
            {device_ ? Side::kDevice : Side::kHost, true});
  weights_.finish();
  return plan;
}

void Context::Impl::run(const Plan& plan, std::span<const DeviceAddress> bound,
                        const Memory& scratch) {
  std::unique_lock lock(running_, std::defer_lock);
  if (queue_ || threads() > 1) lock.lock();
  pool_.start_run();
  const auto address = reinterpret_cast<uintptr_t>(scratch.host);
  auto* const arena =
      static_cast<std::byte*>(scratch.host) + (round_up(address, kAlignment) - address);
  plan.start(bound, {arena, pool_, {scratch.buffer, scratch.offset}, queue_.get()});
}

Context::Context(const ContextOptions& options) : impl_(std::make_shared<Impl>(options)) {}

BackendKind Context::backend() const { return impl_->backend(); }
int Context::threads() const { return impl_->threads(); }

const DeviceInfo* Context::device() const {
  return impl_->device() ? &impl_->device()->device() : nullptr;
}

_cl_command_queue* Context::queue() const {
  if (!impl_->device()) return nullptr;
  return impl_->with_queue([](opencl::Queue& queue) { return queue.handle(); });
}

void Context::wait() const {
  if (impl_->device()) impl_->with_queue([](opencl::Queue& queue) { queue.wait(); });
}

ContextBuffer::ContextBuffer(Context context, size_t bytes)
    : context_(std::move(context)), size_(bytes) {
  if (const std::shared_ptr<opencl::Context>& device = context_.impl().device()) {
    const opencl::Handle<cl_mem> buffer = device->allocate(bytes);
    memory_ = buffer.get();
    owner_ = buffer;
  } else {
    const auto tensor =
        std::make_shared<const Tensor>(Type{DType::kU8, {static_cast<int64_t>(bytes)}});
    memory_ = tensor->data;
    owner_ = tensor;
  }
}

void ContextBuffer::write(std::span<const std::byte> from) const {
  require(from.size() <= size_, "{} bytes do not fit a buffer of {}", from.size(), size_);
  if (memory_.buffer == nullptr) {
    std::copy(from.begin(), from.end(), static_cast<std::byte*>(memory_.host));
    return;
  }
  context_.impl().with_queue([&](opencl::Queue& queue) {
    if (!from.empty()) queue.write({memory_.buffer}, from.data(), from.size());
    queue.wait();
  });
}

void ContextBuffer::read(std::span<std::byte> to) const {
  require(to.size() <= size_, "a buffer of {} bytes does not hold {}", size_, to.size());
  if (memory_.buffer == nullptr) {
    std::copy_n(static_cast<const std::byte*>(memory_.host), to.size(), to.begin());
    return;
  }
  context_.impl().with_queue([&](opencl::Queue& queue) {
    if (!to.empty()) queue.read(to.data(), {memory_.buffer}, to.size());
    queue.wait();
  });
}

}  // namespace twite
