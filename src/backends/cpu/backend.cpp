#include "backends/cpu/backend.h"

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/operators.h"
#include "backends/cpu/signedness.h"

namespace twite {
namespace cpu {
namespace {

// The first that accepts a node runs it.
constexpr const Operator* kOperators[] = {
    &kDepthwiseConv, &kWinograd,    &kByteWinograd,   &kCompressedProduct,
    &kPairedProduct, &kConv,        &kTransposedConv, &kMatMul,
    &kUnary,         &kLookup,      &kQuantization,   &kCast,
    &kBinary,        &kPool,        &kReduce,         &kSoftmax,
    &kArgReduce,     &kArgOfResize, &kResample,       &kMovement,
    &kCompare,       &kSelect,      &kIntegerBinary,  &kAttention,
    &kNormalize,     &kRecurrent,   &kFourier,        &kGather,
    &kScatter,       &kPicture,     &kExactMul,       &kComplexMul,
};

const Operator* find_operator(const Node& node) {
  for (const Operator* candidate : kOperators) {
    if (candidate->accepts(node)) return candidate;
  }
  return nullptr;
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Isa isa) : isa_(isa) {}

  std::string_view name() const override { return "cpu"; }

  void prepare(Graph& graph) const override {
    const bool is_signed = kernels<IntegerGemmKernels>(isa_).signed_inputs;
    store_activations_as(is_signed ? DType::kI8 : DType::kU8, graph);
  }

  std::optional<std::string> validate(const Node& node) const override {
    if (find_operator(node)) return std::nullopt;
    return formatted("{} has no tuned kernel for these operands", node.op().name());
  }

  Step configure(const Node& node, Lowering& lowering) const override {
    return find_operator(node)->configure(node, lowering, isa_);
  }

 private:
  Isa isa_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(Isa isa) {
  return std::make_unique<cpu::CpuBackend>(isa);
}

}  // namespace twite
