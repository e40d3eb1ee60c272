#include "backends/opencl/launch.h"

namespace twite::opencl {
namespace {

DeviceAddress address_of(const Operand& operand, const DeviceArgs& args) {
  if (operand.place == Operand::Place::kWeights) return {operand.weights->buffer(), operand.index};
  if (operand.place == Operand::Place::kInput) return args.inputs[operand.index];
  if (operand.place == Operand::Place::kOutput) return args.outputs[operand.index];
  return {args.scratch.buffer, args.scratch.offset + operand.index};
}

}  // namespace

Launch::Launch(std::shared_ptr<Context> context, const Kernel& kernel)
    : context_(std::move(context)),
      program_(context_->program(kernel.name(), kernel.source())),
      grid_(kernel.grid()),
      pointers_(kernel.pointers()),
      buffer_arguments_(kernel.buffer_arguments()),
      words_(kernel.words()) {}

void Launch::set(size_t index, const void* value, size_t bytes) const {
  context_->check(driver().clSetKernelArg(kernel_.get(), static_cast<cl_uint>(index), bytes, value),
                  "set a kernel's argument");
}

void Launch::bind() { kernel_ = program_.make_kernel(); }

std::optional<int64_t> Launch::exceeded_limit() const {
  const auto limit = query<size_t>(driver().clGetKernelWorkGroupInfo, kernel_.get(),
                                   context_->device().id, CL_KERNEL_WORK_GROUP_SIZE);
  if (grid_.group[0] * grid_.group[1] * grid_.group[2] <= limit) return {};
  return static_cast<int64_t>(limit);
}

void Launch::enqueue(const DeviceArgs& args) const {
  require(kernel_ != nullptr, "its kernel could not be built");
  const std::scoped_lock lock(mutex_);
  for (const auto& [to, word, argument] : pointers_) {
    void* buffer = nullptr;
    if (const auto* operand = std::get_if<Operand>(&to)) {
      const DeviceAddress address = address_of(*operand, args);
      buffer = address.buffer;
      words_[word] = static_cast<uint32_t>(address.offset);
      words_[word + 1] = static_cast<uint32_t>(uint64_t{address.offset} >> 32);
    } else {
      const Queue::Fault fault = args.queue.watch(std::get<Kernel::Message>(to));
      buffer = fault.word;
      words_[word] = fault.code;
    }
    set(argument, static_cast<const void*>(&buffer), sizeof buffer);
  }
  set(buffer_arguments_, words_.data(), words_.size() * sizeof(uint32_t));
  args.queue.launch(kernel_.get(), grid_);
}

}  // namespace twite::opencl
