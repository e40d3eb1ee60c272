#include "backends/opencl/step_builder.h"

#include "base/buffer.h"

namespace twite::opencl {
namespace {

constexpr size_t kAlignment = 64;

}  // namespace

StepBuilder::StepBuilder(const Node& node, Lowering& lowering, Target& target, int variant)
    : lowering_(lowering),
      target_(target),
      variant_(variant),
      step_{.nodes = {&node}, .outputs = node.results()} {}

int StepBuilder::choose(int count) {
  variants_ = count;
  return variant_ % count;
}

Operand StepBuilder::input(Value value) {
  if (const Constant::Ptr& constant = value.constant()) {
    const auto load = [&] { return lowering_.weights.get(*constant); };
    return target_.weights(value.dtype(), constant->digest(), value.type().bytes(), load);
  }
  if (value.type().bytes() == 0) return temporary(value.dtype(), 1);
  std::vector<Value>& inputs = step_.inputs;
  const auto index =
      static_cast<size_t>(std::find(inputs.begin(), inputs.end(), value) - inputs.begin());
  if (index == inputs.size()) inputs.push_back(value);
  return {value.dtype(), Operand::Place::kInput, index, {}, target_.tensors()};
}

Operand StepBuilder::output(size_t index) const {
  return {step_.outputs.at(index).dtype(), Operand::Place::kOutput, index, {}, target_.tensors()};
}

Operand StepBuilder::temporary(DType dtype, int64_t count) {
  const size_t offset = step_.scratch_bytes;
  step_.scratch_bytes += round_up(Type{dtype, {count}}.bytes(), kAlignment);
  return {dtype, Operand::Place::kScratch, offset};
}

Operand StepBuilder::weights(DType dtype, int64_t count, const Digest& key,
                             const std::function<void(std::byte*)>& pack) {
  const size_t bytes = Type{dtype, {count}}.bytes();
  const auto make = [&] { return lowering_.weights.get(key, bytes, pack); };
  return target_.weights(dtype, key, bytes, make);
}

Operand StepBuilder::table(DType dtype, std::span<const std::byte> bytes) {
  const auto copy = [&] {
    const auto owner = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
    return WeightCache::Data(owner, owner->data());
  };
  return target_.weights(dtype, Digest().with(bytes), bytes.size(), copy);
}

void StepBuilder::absorb(const Node& node) {
  step_.nodes.push_back(&node);
  step_.outputs.front() = node.result();
}

void StepBuilder::launch(Kernel kernel, std::string_view label) {
  features().define_in(kernel);
  step_.kernel.append(launches_.empty() ? "" : ", ") += label.empty() ? kernel.name() : label;
  launches_.push_back(target_.prepare(kernel));
}

Step StepBuilder::finish() {
  step_.enqueue = [launches = std::move(launches_)](const DeviceArgs& args) {
    for (const std::shared_ptr<const Launch>& launch : launches) launch->enqueue(args);
  };
  return std::move(step_);
}

}  // namespace twite::opencl
