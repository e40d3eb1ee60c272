#include "library/calls.h"

namespace twite::testing {

const Context& context_of(BackendKind backend) {
  static std::map<BackendKind, Context> contexts;
  if (!contexts.contains(backend))
    contexts.emplace(backend, Context({.backend = backend, .threads = 2}));
  return contexts.at(backend);
}

void for_each_context(const std::function<void(const Context&)>& body) {
  for (const char* name : {"reference", "cpu", "opencl"}) {
    if (parse_backend(name) == BackendKind::kOpenCl &&
        std::getenv("TWITE_TEST_WITHOUT_OPENCL") != nullptr)
      continue;
    SCOPED_TRACE(name);
    body(context_of(parse_backend(name)));
  }
}

ContextBuffer buffer_with(const Context& context, const ConstView& contents) {
  ContextBuffer buffer(context, contents.type.bytes());
  buffer.write(contents.bytes());
  return buffer;
}

Tensor contents_of(const ContextBuffer& buffer, const Type& type) {
  Tensor tensor(type);
  buffer.read(tensor.bytes());
  return tensor;
}

std::vector<Tensor> run(const Context& context, const Operator& op,
                        const std::vector<Tensor>& memories) {
  std::vector<ContextBuffer> inputs, outputs;
  std::vector<Type> types;
  for (const Tensor& memory : memories) inputs.push_back(buffer_with(context, memory));
  for (const TensorSpec& spec : op.outputs()) {
    const bool is_dense = spec.bytes() == spec.type.bytes();
    const auto length = static_cast<int64_t>(spec.bytes() / size_of(spec.type.dtype()));
    const Tensor poison(
        types.emplace_back(is_dense ? spec.type : Type{spec.type.dtype(), {length}}));
    std::fill_n(poison.bytes().data(), spec.bytes(), std::byte{0x55});
    outputs.push_back(buffer_with(context, poison));
  }
  const ContextBuffer scratch(context, op.scratch_bytes());
  op.run(std::vector<ConstMemory>(inputs.begin(), inputs.end()),
         std::vector<Memory>(outputs.begin(), outputs.end()), scratch);
  std::vector<Tensor> results;
  for (const ContextBuffer& output : outputs)
    results.push_back(contents_of(output, types[results.size()]));
  return results;
}

std::vector<Tensor> call(const Context& context, const Computation& computation,
                         const std::vector<Tensor>& inputs) {
  Request request{computation};
  for (const Tensor& input : inputs) request.inputs.emplace_back(input.type);
  return run(context, Operator::configure(context, request), inputs);
}

}  // namespace twite::testing
