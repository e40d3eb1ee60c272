#include "twite/operator.h"

#include "base/small_scratch.h"
#include "library/context_impl.h"
#include "library/memory_checks.h"

namespace twite {

struct Operator::Impl {
  Impl(Context shared, const CheckedRequest& request)
      : context(std::move(shared)),
        plan(context.impl().plan(request)),
        inputs(request.inputs),
        outputs(request.outputs),
        // On the host, the arena starts at the first cache line of the caller's memory.
        scratch_bytes(context.device() != nullptr    ? plan.info().device_arena_bytes
                      : plan.info().arena_bytes == 0 ? 0
                                                     : plan.info().arena_bytes + kAlignment - 1),
        check_memory(request, scratch_bytes) {}

  Context context;
  Plan plan;
  std::vector<TensorSpec> inputs, outputs;
  size_t scratch_bytes;
  MemoryChecks check_memory;
};

Status Operator::validate(const Context& context, const Request& request) try {
  context.impl().check(request);
  return {};
} catch (const Error& error) {
  return {error.what()};
}

Operator Operator::configure(const Context& context, const Request& request) {
  return Operator(std::make_shared<const Impl>(context, context.impl().check(request)));
}

const std::vector<TensorSpec>& Operator::inputs() const { return impl_->inputs; }
const std::vector<TensorSpec>& Operator::outputs() const { return impl_->outputs; }
size_t Operator::scratch_bytes() const { return impl_->scratch_bytes; }
const PlanInfo& Operator::plan() const { return impl_->plan.info(); }

void Operator::run(std::span<const ConstMemory> inputs, std::span<const Memory> outputs,
                   Memory scratch) const {
  Context::Impl& context = impl_->context.impl();
  impl_->check_memory(inputs, outputs, scratch, context.device().get());
  const auto address = [](const ConstMemory& memory) {
    return memory.buffer != nullptr ? DeviceAddress{memory.buffer, memory.offset}
                                    : DeviceAddress{const_cast<void*>(memory.host)};
  };
  const SmallScratch<DeviceAddress> bound(std::ssize(inputs) + std::ssize(outputs));
  std::transform(outputs.begin(), outputs.end(),
                 std::transform(inputs.begin(), inputs.end(), bound.begin(), address), address);
  context.run(impl_->plan, bound, scratch);
}

}  // namespace twite
