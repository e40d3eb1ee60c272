#include "library/layouts.h"

#include <cstring>

namespace twite::testing {
namespace {

// Calls copy(place, index, size), in bytes, for each element.
template <class Copy>
void for_each_element(const TensorSpec& spec, const Copy& copy) {
  const Shape& shape = spec.type.shape;
  const Dims strides = spec.strides.empty() ? strides_of(shape) : spec.strides;
  const size_t size = size_of(spec.type.dtype());
  for (int64_t index = 0, count = spec.type.elements(); index < count; ++index) {
    int64_t place = spec.offset, rest = index;
    for (int axis = shape.size() - 1; axis >= 0; rest /= shape[axis--]) {
      place += rest % shape[axis] * strides[axis];
    }
    copy(place * size, index * size, size);
  }
}

}  // namespace

TensorSpec random_layout(Random& random, const Type& type, bool is_read) {
  if (random.chance(0.2)) return type;
  Dims order = Dims::range(0, type.rank());
  for (int axis = random.chance(0.3) ? type.rank() - 1 : 0; axis > 0; --axis) {
    std::swap(order[axis], order[random.integer(0, axis)]);
  }
  TensorSpec spec(type, order, random.pick({0, 0, 1, 16}));
  int64_t stride = random.pick({1, 1, 1, 2, 3});
  for (int i = type.rank() - 1; i >= 0; --i) {
    const int64_t size = std::max<int64_t>(type.shape[order[i]], 1);
    const int64_t sign = random.chance(0.15) ? -1 : is_read && random.chance(0.1) ? 0 : 1;
    spec.strides[order[i]] = sign * stride;
    if (sign < 0) spec.offset += (size - 1) * stride;
    stride = stride * size + random.pick({0, 0, 1, 16});
  }
  return spec;
}

Tensor laid_out(const Tensor& tensor, const TensorSpec& spec) {
  Tensor memory(Type{DType::kU8, {static_cast<int64_t>(spec.bytes())}});
  std::byte* const to = memory.bytes().data();
  const std::byte* const from = tensor.bytes().data();
  std::fill_n(to, spec.bytes(), std::byte{0x55});
  for_each_element(spec, [&](size_t place, size_t index, size_t size) {
    std::memcpy(to + place, from + index, size);
  });
  return memory;
}

Tensor gathered(const Tensor& memory, const TensorSpec& spec) {
  Tensor tensor(spec.type);
  std::byte* const to = tensor.bytes().data();
  const std::byte* const from = memory.bytes().data();
  for_each_element(spec, [&](size_t place, size_t index, size_t size) {
    std::memcpy(to + index, from + place, size);
  });
  return tensor;
}

::testing::AssertionResult holds(const Tensor& memory, const TensorSpec& spec, const Tensor& want) {
  const Tensor got = gathered(memory, spec), clean = laid_out(got, spec);
  if (spec.bytes() > 0 && std::memcmp(memory.data, clean.data, spec.bytes()) != 0) {
    return ::testing::AssertionFailure() << "a gap was written";
  }
  return matches(got, want, spec.type.dtype() == DType::kF16 ? 2e-3 : 1e-4);
}

::testing::AssertionResult agrees(const Context& context, const Request& request, Random& random) {
  Request dense{request.computation, request.inputs};
  std::vector<Tensor> memories, tensors;
  for (TensorSpec& spec : dense.inputs) {
    if (spec.constant) continue;
    memories.push_back(laid_out(random.tensor(spec.type), spec));
    tensors.push_back(gathered(memories.back(), spec));
    spec = TensorSpec(spec.type);
  }
  const Context& reference = context_of(BackendKind::kReference);
  const std::vector<Tensor> want = run(reference, Operator::configure(reference, dense), tensors);
  const Operator op = Operator::configure(context, request);
  const std::vector<Tensor> got = run(context, op, memories);
  for (size_t i = 0; i < want.size(); ++i) {
    auto result = holds(got[i], op.outputs()[i], want[i]);
    if (result) continue;
    for (const StepInfo& step : op.plan().steps) result << "\n" << step.operators;
    return result << "\nin output " << i;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace twite::testing
