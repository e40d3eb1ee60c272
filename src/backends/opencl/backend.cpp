#include "backends/opencl/backend.h"

#include <cstdlib>

#include "backends/opencl/halves.h"
#include "backends/opencl/operators.h"
#include "backends/opencl/tuner.h"
#include "backends/pins.h"

namespace twite {
namespace opencl {
namespace {

// Kernels index with ints, and may step a tile past the end before they check.
constexpr int64_t kMaxElements = int64_t{1} << 30;

class OpenClBackend final : public DeviceBackend {
 public:
  OpenClBackend(std::shared_ptr<Context> context, const SessionOptions& options, Store* store,
                Tensors tensors)
      : target_(std::move(context), store, tensors),
        tensors_(tensors),
        precision_(options.precision),
        pins_(options.pins),
        tuner_(target_),
        tune_seconds_(options.tune_seconds) {}

  std::string_view name() const override { return "opencl"; }

  void prepare(Graph& graph) const override {
    // A session may yet move a product to the CPU, which needs it in f32.
    if (precision_ != Precision::kF16 && tensors_ == Tensors::kInArena) return;
    const auto rewrite = precision_ == Precision::kF16 ? store_as_halves : restore_halves;
    rewrite(graph, [&](const Node& node) {
      const Pin* pin = find_pin(pins_, *node.origin(), node.op());
      return (pin == nullptr || pin->backend == BackendKind::kOpenCl) && !validate(node);
    });
  }

  std::optional<std::string> validate(const Node& node) const override {
    const Operator* found = find_operator(node);
    if (found == nullptr) return formatted("{} has no OpenCL kernel", node.op().name());
    for (const std::vector<Value>* values : {&node.operands(), &node.results()}) {
      for (const Value value : *values) {
        if (value.type().elements() > kMaxElements)
          return formatted("{} is too large", value.type());
      }
    }
    return found->refuse(node);
  }

  void tune(std::span<const Node* const> nodes, const Lowering& lowering) const override {
    if (tune_seconds_ > 0) tuner_.tune(nodes, lowering, tune_seconds_);
  }

  Step configure(const Node& node, Lowering& lowering) const override {
    const char* variant = std::getenv("TWITE_OPENCL_VARIANT");
    StepBuilder step(node, lowering, target_,
                     variant == nullptr ? tuner_.variant(node, lowering)
                                        : static_cast<uint16_t>(std::strtol(variant, nullptr, 10)));
    find_operator(node)->configure(step);
    return step.finish();
  }

  void finish() const override {
    if (const std::optional<int64_t> limit = target_.build()) {
      target_.limit_groups(*limit);
      throw StepsOutdated();
    }
  }

 private:
  mutable Target target_;
  Tensors tensors_;
  Precision precision_;
  std::vector<Pin> pins_;
  mutable Tuner tuner_;
  double tune_seconds_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<DeviceBackend> make_opencl_backend(std::shared_ptr<opencl::Context> context,
                                                   const SessionOptions& options, Store* store,
                                                   opencl::Tensors tensors) {
  return std::make_unique<opencl::OpenClBackend>(std::move(context), options, store, tensors);
}

}  // namespace twite
