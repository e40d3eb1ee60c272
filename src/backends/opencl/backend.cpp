#include "backends/opencl/backend.h"

#include <cstdlib>

#include "backends/opencl/halves.h"
#include "backends/opencl/operators.h"

namespace twite {
namespace opencl {
namespace {

// Kernels index with ints, and may step a tile past the end before they check.
constexpr int64_t kMaxElements = int64_t{1} << 30;

class OpenClBackend final : public Backend {
 public:
  OpenClBackend(std::shared_ptr<Context> context, const SessionOptions& options, Store* store)
      : target_(std::move(context), store), precision_(options.precision) {}

  std::string_view name() const override { return "opencl"; }

  void prepare(Graph& graph) const override {
    if (precision_ != Precision::kF16) return;
    store_as_halves(graph, [&](const Node& node) { return !validate(node); });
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

  Step configure(const Node& node, Lowering& lowering) const override {
    const char* variant = std::getenv("TWITE_OPENCL_VARIANT");
    StepBuilder step(
        node, lowering, target_,
        variant == nullptr ? 0 : static_cast<uint16_t>(std::strtol(variant, nullptr, 10)));
    find_operator(node)->configure(step);
    return step.finish();
  }

  void finish() const override { target_.build(); }

 private:
  mutable Target target_;
  Precision precision_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Backend> make_opencl_backend(std::shared_ptr<opencl::Context> context,
                                             const SessionOptions& options, Store* store) {
  return std::make_unique<opencl::OpenClBackend>(std::move(context), options, store);
}

}  // namespace twite
