// Operators that rearrange elements, each as a list of strided copies.
#include "twite/ops/movement.h"

#include <bit>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/strided.h"

namespace twite::cpu {
namespace {

using ops::StridedSource;

class Copies {
 public:
  // What a copy may read besides the step's inputs.
  static constexpr int kOutput = -1, kZero = -2;

  Copies(DType dtype, StridedSource target, Isa isa)
      : kernels_(&kernels<CopyKernels>(isa)), target_(std::move(target)), size_(size_of(dtype)) {}

  const StridedSource& target() const { return target_; }
  void set_zero(const Element& element) { zero_ = Tensor::zeros({element, {}}); }

  // Fills the block of `shape` that starts at index `corner` of the output.
  void add(const Dims& corner, const Shape& shape, int source, const StridedSource& from) {
    if (shape.contains(0)) return;
    std::vector<Loop> loops;
    int64_t offset = target_.offset;
    for (int axis = 0; axis < shape.size(); ++axis) {
      loops.push_back({shape[axis], target_.strides[axis] * size_, from.strides[axis] * size_});
      offset += corner[axis] * target_.strides[axis];
    }
    Loop origin{1, offset * size_, from.offset * size_};
    loops = in_written_order(std::move(loops), origin);
    // A dense run of up to eight bytes moves as one element.
    int64_t size = size_;
    if (!loops.empty() && loops.back().to == size && loops.back().a == size) {
      const auto run = static_cast<uint64_t>(loops.back().count * size);
      if (run <= 8 && std::has_single_bit(run)) {
        size = static_cast<int64_t>(run);
        loops.pop_back();
      }
    }
    bring_inward(loops, &Loop::a, size);
    copies_.push_back({kernels_->by_size[std::countr_zero(static_cast<uint64_t>(size))], source,
                       origin.a, origin.to, Nest(loops, shape.product() * size_)});
  }

  void operator()(const KernelArgs& args) const {
    for (const Copy& copy : copies_) {
      const void* from = copy.source == kOutput ? args.outputs[0]
                         : copy.source == kZero ? zero_.data
                                                : args.inputs[copy.source];
      copy.nest.run(
          args.pool,
          {args.output<std::byte>() + copy.to, static_cast<const std::byte*>(from) + copy.from},
          copy.kernel);
    }
  }

 private:
  struct Copy {
    CopyKernel kernel;
    int source;
    int64_t from, to;  // In bytes.
    Nest nest;
  };

  const CopyKernels* kernels_;
  StridedSource target_;
  int64_t size_;
  Tensor zero_;
  std::vector<Copy> copies_;
};

// Each margin must be one copy from the inside, which a wider one than the input would not be.
bool has_simple_margins(const ops::Pad& op, const Type& input) {
  using enum ops::Pad::Mode;
  if (op.mode == kConstant) return !input.element.per_axis();
  for (int axis = 0; axis < input.rank() && op.mode != kEdge; ++axis) {
    if (std::max(op.before[axis], op.after[axis]) > input.shape[axis] - (op.mode == kReflect))
      return false;
  }
  return true;
}

// Grows the filled block by its two margins along each axis, from the last to the first.
void add_padding(const Node& node, const StridedSource& inside, Copies& copies) {
  using enum ops::Pad::Mode;
  const auto& op = *node.as<ops::Pad>();
  const Dims strides = copies.target().strides, none = Dims::filled(strides.size(), 0);
  Dims corner = op.before;
  Shape shape = node.operand(0).shape();
  copies.add(corner, shape, 0, inside);
  if (op.mode == kConstant) copies.set_zero(node.result().element());

  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const int64_t first = op.before[axis], end = first + shape[axis];
    const auto margin = [&](int64_t start, int64_t size, int64_t source, int64_t step) {
      const Dims at = corner.with(axis, start), block = shape.with(axis, size);
      if (op.mode == kConstant)
        return copies.add(at, block, node.operand(1) ? 1 : Copies::kZero, {0, none});
      int64_t offset = copies.target().offset;
      for (int i = 0; i < shape.size(); ++i)
        offset += (i == axis ? source : corner[i]) * strides[i];
      copies.add(at, block, Copies::kOutput, {offset, strides.with(axis, step * strides[axis])});
    };
    const int64_t step = op.mode == kEdge   ? 0
                         : op.mode == kWrap ? 1
                                            : -1,
                  skip = op.mode == kReflect;
    margin(0, first, step == 0 ? first : step > 0 ? end - first : 2 * first - 1 + skip, step);
    margin(end, op.after[axis], step > 0 ? first : end - 1 - skip, step);
    corner[axis] = 0;
    shape[axis] = end + op.after[axis];
  }
}

// A channel shuffle deals out the elements of a concatenation in turn. Each of its slices can take
// its share straight from the parts, and then nothing reads the concatenation.
std::optional<Step> deal_from_parts(const Node& node, Isa isa) {
  if (!node.as<ops::Slice>()) return std::nullopt;
  Value whole = node.operand(0);
  while (whole.producer() && whole.producer()->as<ops::Reshape>()) {
    whole = whole.producer()->operand(0);
    if (whole.uses().size() > 1) return std::nullopt;
  }
  const auto* concat = whole.producer() ? whole.producer()->as<ops::Concat>() : nullptr;
  if (!concat) return std::nullopt;

  const Type& output = node.result().type();
  const StridedSource source = *strided_source(node);
  const int64_t ways = whole.type().elements() / output.elements();
  if (ways == 1 || ways * output.elements() != whole.type().elements()) return std::nullopt;
  const Dims dense = strides_of(output.shape);
  for (int axis = 0; axis < output.rank(); ++axis) {
    if (output.shape[axis] > 1 && source.strides[axis] != ways * dense[axis]) return std::nullopt;
  }

  const auto is_sliced = [](const Use& use) { return use.user && use.user->as<ops::Slice>(); };
  const std::vector<Use>& uses = node.operand(0).uses();
  if (std::ssize(uses) > ways || !std::all_of(uses.begin(), uses.end(), is_sliced))
    return std::nullopt;

  const std::vector<Value>& parts = whole.producer()->operands();
  const int64_t rows = whole.shape().slice(0, concat->axis).product();
  Copies copies(output.dtype(), {0, {output.elements() / rows, 1}}, isa);
  Dims corner = {0, 0};
  for (int index = 0; const Value part : parts) {
    const int64_t row = part.type().elements() / rows;
    if (row % ways != 0) return std::nullopt;
    copies.add(corner, {rows, row / ways}, index++, {source.offset, {row, ways}});
    corner[1] += row / ways;
  }
  return Step{"strided copy", {&node}, parts, node.results(), std::move(copies)};
}

bool accepts(const Node& node) {
  if (const auto* pad = node.as<ops::Pad>())
    return has_simple_margins(*pad, node.operand(0).type());
  return node.as<ops::Concat>() || copied_by(node);
}

Step configure(const Node& node, Lowering& lowering, Isa isa) {
  if (std::optional<Step> step = deal_from_parts(node, isa)) return std::move(*step);
  Step step{"strided copy", {&node}, node.operands(), node.results()};
  const Shape& shape = (node.as<ops::StridedStore>() ? node.operand(0) : node.result()).shape();
  Copies copies(node.result().dtype(), absorb_store(step, lowering), isa);
  const auto read = [&](int index, const StridedTensor& tensor) {
    step.inputs[index] = tensor.memory;
    return tensor.at;
  };
  Dims corner = Dims::filled(shape.size(), 0);
  if (const std::optional<StridedTensor> source = copied_by(node)) {
    copies.add(corner, shape, 0, read(0, *source));
  } else if (const auto* concat = node.as<ops::Concat>()) {
    for (int index = 0; const Value part : node.operands()) {
      copies.add(corner, part.shape(), index, read(index, where_is(part)));
      corner[concat->axis] += part.shape()[concat->axis];
      ++index;
    }
  } else {
    add_padding(node, read(0, where_is(node.operand(0))), copies);
  }
  step.run = std::move(copies);
  return step;
}

}  // namespace

const Operator kMovement{accepts, configure};

}  // namespace twite::cpu
