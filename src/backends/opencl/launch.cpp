#include "backends/opencl/launch.h"

namespace twite::opencl {
namespace {

DeviceAddress address_of(const Operand& operand, const DeviceArgs& args) {
  if (operand.place == Operand::Place::kInput) return args.inputs[operand.index];
  if (operand.place == Operand::Place::kOutput) return args.outputs[operand.index];
  return {args.scratch.buffer, args.scratch.offset + operand.index};
}

}  // namespace

Launch::Launch(std::shared_ptr<Context> context, const Kernel& kernel)
    : context_(std::move(context)),
      program_(context_->program(kernel.name(), kernel.source())),
      grid_(kernel.grid()),
      arguments_(kernel.arguments()) {}

template <class T>
void Launch::set(cl_uint index, const T& value) const {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its pointer.
  context_->check(
      driver().clSetKernelArg(kernel_.get(), index, sizeof(T), static_cast<const void*>(&value)),
      "set a kernel's argument");
}

void Launch::bind() {
  kernel_ = program_.make_kernel();
  cl_uint index = 0;
  for (const Kernel::Argument& argument : arguments_) {
    const auto* operand = std::get_if<Operand>(&argument);
    if (const auto* integer = std::get_if<int32_t>(&argument)) {
      set(index++, *integer);
    } else if (const auto* real = std::get_if<float>(&argument)) {
      set(index++, *real);
    } else if (operand != nullptr && operand->place == Operand::Place::kWeights) {
      set(index++, operand->weights.get());
      set(index++, cl_ulong{operand->index});
    } else {
      varying_.emplace_back(index, &argument);
      index += 2;
    }
  }
}

void Launch::enqueue(const DeviceArgs& args) const {
  require(kernel_ != nullptr, "its kernel could not be built");
  const std::scoped_lock lock(mutex_);
  for (const auto& [index, argument] : varying_) {
    if (const auto* operand = std::get_if<Operand>(argument)) {
      const DeviceAddress address = address_of(*operand, args);
      set(index, address.buffer);
      set(index + 1, cl_ulong{address.offset});
    } else {
      const Queue::Fault fault = args.queue.watch(std::get<Kernel::Message>(*argument));
      set(index, fault.word);
      set(index + 1, fault.code);
    }
  }
  args.queue.launch(kernel_.get(), grid_);
}

}  // namespace twite::opencl
