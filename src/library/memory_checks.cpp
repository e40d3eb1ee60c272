#include "library/memory_checks.h"

#include "backends/opencl/context.h"
#include "base/small_scratch.h"
#include "library/layout.h"

namespace twite {
namespace {

// Where memory starts: in a buffer that is part of no other, or else in the host's address space.
struct Start {
  const void* buffer;
  size_t offset;
};

Start on_host(const ConstMemory& memory, size_t alignment) {
  const auto address = reinterpret_cast<uintptr_t>(memory.host);
  require(memory.buffer == nullptr, "it is an OpenCL buffer, but the context runs on the CPU");
  require(address != 0, "it is null");
  require(address % alignment == 0, "it is not aligned to {} bytes", alignment);
  return {nullptr, address};
}

Start on_device(const ConstMemory& memory, size_t bytes, bool is_read, bool is_written,
                const opencl::Context& device) {
  using opencl::query;
  require(memory.host == nullptr, "it is a host pointer, but the context runs on OpenCL");
  require(memory.buffer != nullptr, "it is null");
  require(memory.offset % DeviceAddress::kAlignment == 0,
          "its offset {} is not a multiple of {} bytes; a TensorSpec may have any", memory.offset,
          DeviceAddress::kAlignment);
  const auto call = opencl::driver().clGetMemObjectInfo;
  require(query<cl_context>(call, memory.buffer, CL_MEM_CONTEXT) == device.handle(),
          "it belongs to another OpenCL context");
  require(query<cl_mem_object_type>(call, memory.buffer, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER,
          "it is not a buffer");
  const auto flags = query<cl_mem_flags>(call, memory.buffer, CL_MEM_FLAGS);
  require(!is_read || (flags & CL_MEM_WRITE_ONLY) == 0, "its buffer is write-only");
  require(!is_written || (flags & CL_MEM_READ_ONLY) == 0, "its buffer is read-only");
  const auto size = query<size_t>(call, memory.buffer, CL_MEM_SIZE);
  require(memory.offset <= size && bytes <= size - memory.offset,
          "it needs {} bytes from offset {}, but its buffer has {}", bytes, memory.offset, size);
  auto* const whole = query<cl_mem>(call, memory.buffer, CL_MEM_ASSOCIATED_MEMOBJECT);
  if (whole == nullptr) return {memory.buffer, memory.offset};
  return {whole, memory.offset + query<size_t>(call, memory.buffer, CL_MEM_OFFSET)};
}

}  // namespace

MemoryChecks::MemoryChecks(const CheckedRequest& request, size_t scratch_bytes)
    : inputs_(request.inputs.size()) {
  const auto add = [&](std::string name, const TensorSpec& spec) -> Operand& {
    const DType dtype = spec.type.dtype();
    const auto first = static_cast<size_t>(stretch_of(spec).first) * size_of(dtype);
    return operands_.emplace_back(
        Operand{std::move(name), first, spec.bytes(), alignment_of(dtype)});
  };
  for (const TensorSpec& input : request.inputs) {
    const auto is_laid_out_as = [&](const TensorSpec& other) {
      return input.type.shape == other.type.shape && input.strides == other.strides &&
             size_of(input.type.dtype()) == size_of(other.type.dtype());
    };
    add(formatted("input {}", operands_.size()), input).may_be_output =
        request.is_elementwise && is_laid_out_as(request.outputs[0]);
  }
  for (const TensorSpec& output : request.outputs) {
    add(formatted("output {}", operands_.size() - inputs_), output);
  }
  operands_.push_back({"the scratch memory", 0, scratch_bytes, 1});
}

void MemoryChecks::operator()(std::span<const ConstMemory> inputs, std::span<const Memory> outputs,
                              const Memory& scratch, const opencl::Context* device) const {
  const size_t last = operands_.size() - 1;
  require(inputs.size() == inputs_ && outputs.size() == last - inputs_,
          "the operator takes {} inputs and {} outputs, not {} and {}", inputs_, last - inputs_,
          inputs.size(), outputs.size());
  const SmallScratch<Start> starts(std::ssize(operands_));
  for (size_t i = 0; i <= last; ++i) {
    const Operand& operand = operands_[i];
    if (operand.end == 0) continue;
    const ConstMemory memory =
        i < inputs_ ? inputs[i] : ConstMemory(i < last ? outputs[i - inputs_] : scratch);
    try {
      starts[i] = device != nullptr ? on_device(memory, operand.end, i < inputs_ || i == last,
                                                i >= inputs_, *device)
                                    : on_host(memory, operand.alignment);
    } catch (const Error&) {
      rethrow_within(operand.name);
    }

    const auto first = [&](size_t k) { return starts[k].offset + operands_[k].first; };
    const auto end = [&](size_t k) { return starts[k].offset + operands_[k].end; };
    for (size_t k = 0; i >= inputs_ && k < i; ++k) {
      if (operands_[k].end == 0 || starts[k].buffer != starts[i].buffer) continue;
      if (end(k) <= first(i) || end(i) <= first(k)) continue;
      const bool coincide = first(k) == first(i) && end(k) == end(i);
      require(coincide, "{} partly overlaps {}", operand.name, operands_[k].name);
      require(operands_[k].may_be_output && i < last,
              "{} is in the place of {}; only the output of an element-wise operator may be in the "
              "place of an input, which must have its shape, strides and element size",
              operand.name, operands_[k].name);
    }
  }
}

}  // namespace twite
