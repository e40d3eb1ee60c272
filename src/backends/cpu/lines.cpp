// Softmax and arg-max, which work along one axis, as steps.
#include "backends/cpu/elementwise.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/parallel.h"
#include "ops/quantized.h"
#include "twite/ops/reduce.h"
#include "twite/ops/softmax.h"

namespace twite::cpu {
namespace {

Lines lines_of(const Shape& shape, int axis) {
  const int64_t inner = shape.slice(axis + 1).product();
  return {nullptr, nullptr, shape.slice(0, axis).product(), shape[axis], inner, inner};
}

// `cost` is the work of one input element, as parallel_ranges counts it.
template <class Kernel>
Step lines_step(const Node& node, std::string name, int axis, int64_t cost, Kernel kernel) {
  const Lines lines = lines_of(node.operand(0).shape(), axis);
  const int64_t from = size_of(node.operand(0).dtype()), to = size_of(node.result().dtype());
  Step step = step_of(node, std::move(name));
  step.run = [=, results = node.result().dim(axis),
              work = cost * node.operand(0).type().elements()](const KernelArgs& args) {
    const bool by_column = lines.outer < args.pool.size();
    parallel_ranges(args.pool, by_column ? lines.columns : lines.outer, by_column ? kAlignment : 1,
                    work, [&](int64_t first, int64_t last, int /*thread*/) {
                      Lines part = lines;
                      part.input = args.input<std::byte>(0) +
                                   first * from * (by_column ? 1 : lines.length * lines.inner);
                      part.output = args.output<std::byte>() +
                                    first * to * (by_column ? 1 : results * lines.inner);
                      (by_column ? part.columns : part.outer) = last - first;
                      kernel(part);
                    });
  };
  return step;
}

// Every term comes from a table, by its byte's distance from the largest.
class ByteSoftmax {
 public:
  ByteSoftmax(const Node& node, Isa isa)
      : quantize_(kernels<ConvertKernels>(isa).bytes.quantize),
        output_(node.result().element()),
        parameters_{.alpha = 1, .output = byte_range(output_)},
        flip_(byte_operand(node.operand(0).element()).flip) {
    for (int distance = 0; distance < 256; ++distance) {
      terms_[distance] =
          softmax_term(node.operand(0).element(), node.as<ops::Softmax>()->beta, distance);
    }
  }

  void operator()(const Lines& lines) const {
    constexpr int64_t kBatch = 256;
    float scaled[kBatch];
    int64_t pending = 0;
    auto* to = static_cast<uint8_t*>(lines.output);
    const auto flush = [&] {
      quantize_(parameters_, scaled, to, pending);
      to += std::exchange(pending, 0);
    };
    for (int64_t o = 0; o < lines.outer; ++o) {
      const std::span line(static_cast<const uint8_t*>(lines.input) + o * lines.length,
                           lines.length);
      int top = 0;
      for (const uint8_t x : line) top = std::max(top, x ^ flip_);
      uint64_t sum = 0;
      for (const uint8_t x : line) sum += terms_[top - (x ^ flip_)];
      const float factor = softmax_factor(sum, output_);
      for (const uint8_t x : line) {
        scaled[pending++] = static_cast<float>(terms_[top - (x ^ flip_)]) * factor;
        if (pending == kBatch) flush();
      }
    }
    flush();
  }

 private:
  MapKernel quantize_;
  Element output_;
  MapParameters parameters_;
  uint8_t flip_;
  std::array<uint32_t, 256> terms_{};
};

bool accepts_softmax(const Node& node) {
  const auto* op = node.as<ops::Softmax>();
  if (!op || !(op->beta > 0)) return false;
  const Value x = node.operand(0), y = node.result();
  if (x.dtype() == DType::kF32) return y.dtype() == DType::kF32;
  return is_quantized_byte(x) && is_quantized_byte(y) && !op->log &&
         lines_of(x.shape(), op->axis).inner == 1;
}

Step configure_softmax(const Node& node, Lowering& /*lowering*/, Isa isa) {
  const auto& op = *node.as<ops::Softmax>();
  if (is_byte(node.result().dtype()))
    return lines_step(node, "softmax bytes", op.axis, 32, ByteSoftmax(node, isa));
  Step step = lines_step(node, "softmax f32", op.axis, 24,
                         [kernel = kernels<LineKernels>(isa).softmax, beta = op.beta,
                          log = op.log](const Lines& lines) { kernel(lines, beta, log); });
  step.in_place = {0};
  return step;
}

bool accepts_arg_reduce(const Node& node) {
  const auto* op = node.as<ops::ArgReduce>();
  if (!op || (op->dtype != DType::kI32 && op->dtype != DType::kI64)) return false;
  const Value x = node.operand(0);
  return (x.dtype() == DType::kF32 || is_byte(x.dtype())) && !x.element().per_axis() &&
         x.dim(op->axis) < INT32_MAX;
}

Step configure_arg_reduce(const Node& node, Lowering& /*lowering*/, Isa isa) {
  const auto& op = *node.as<ops::ArgReduce>();
  const Element& input = node.operand(0).element();
  const auto& table = kernels<LineKernels>(isa);
  const auto kernel = is_byte(input.dtype()) ? table.arg_of_bytes : table.arg_of_floats;
  const ArgOptions options{op.largest, op.last_of_ties, op.dtype == DType::kI64,
                           byte_operand(input).flip};
  return lines_step(node, "arg reduce", op.axis, 8,
                    [=](const Lines& lines) { kernel(lines, options); });
}

}  // namespace

const Operator kSoftmax{accepts_softmax, configure_softmax};
const Operator kArgReduce{accepts_arg_reduce, configure_arg_reduce};

}  // namespace twite::cpu
