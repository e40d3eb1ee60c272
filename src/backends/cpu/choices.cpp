// Comparing floats, and filling the elements that a mask picks, as attention does to its scores.
#include <cstring>
#include <functional>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/nest.h"
#include "backends/cpu/operators.h"
#include "twite/ops/binary.h"

namespace twite::cpu {
namespace {

constexpr ptrdiff_t kBlock = 16;

// A block of a row that is dense, or else one element repeated.
template <class T>
std::array<T, kBlock> block_of(const std::byte* row, ptrdiff_t stride, ptrdiff_t at) {
  std::array<T, kBlock> block;
  if (stride == 0) {
    block.fill(*reinterpret_cast<const T*>(row));
  } else {
    std::memcpy(block.data(), row + at * stride, sizeof block);
  }
  return block;
}

// Whole blocks go through local arrays, which lets the compiler use vectors.
template <class To, class A, class B, class Function>
void combine(const Box& box, const Function& function) {
  for (ptrdiff_t r = 0; r < box.planes.count * box.rows.count; ++r) {
    const Box row =
        advanced(advanced(box, box.planes, r / box.rows.count), box.rows, r % box.rows.count);
    const Loop along = row.columns;
    ptrdiff_t i = 0;
    for (; i + kBlock <= along.count; i += kBlock) {
      const auto a = block_of<A>(row.a, along.a, i);
      const auto b = block_of<B>(row.b, along.b, i);
      To y[kBlock];
      for (ptrdiff_t k = 0; k < kBlock; ++k) y[k] = function(a[k], b[k]);
      std::memcpy(row.to + i * along.to, y, sizeof y);
    }
    for (; i < along.count; ++i) {
      const Box one = advanced(row, along, i);
      *reinterpret_cast<To*>(one.to) =
          function(*reinterpret_cast<const A*>(one.a), *reinterpret_cast<const B*>(one.b));
    }
  }
}

// A step that calls kernel(box, args) over the result, the first operand and operand `second`.
template <class Kernel>
Step broadcast_step(const Node& node, std::string name, int second, Kernel kernel) {
  const Shape& shape = node.result().shape();
  const auto stride = [&](Value x, int axis) {
    return static_cast<ptrdiff_t>(broadcast_strides(x.shape(), shape)[axis] * size_of(x.dtype()));
  };
  std::vector<Loop> loops;
  for (int axis = 0; axis < shape.size(); ++axis) {
    loops.push_back({static_cast<ptrdiff_t>(shape[axis]), stride(node.result(), axis),
                     stride(node.operand(0), axis), stride(node.operand(second), axis)});
  }
  Step step = step_of(node, std::move(name));
  step.inputs = node.operands();
  step.run = [=, nest = Nest(merged(loops), 8 * shape.product())](const KernelArgs& args) {
    nest.run(args.pool,
             {args.output<std::byte>(), args.input<std::byte>(0), args.input<std::byte>(second)},
             [&](const Box& box) { kernel(box, args); });
  };
  return step;
}

template <template <class> class Relation>
void compare_floats(const Box& box, const KernelArgs& /*args*/) {
  combine<uint8_t, float, float>(box, Relation<float>());
}

bool accepts_compare(const Node& node) {
  return node.as<ops::Compare>() && node.operand(0).dtype() == DType::kF32 &&
         node.operand(1).dtype() == DType::kF32;
}

Step configure_compare(const Node& node, Lowering& /*lowering*/, Isa /*isa*/) {
  // In the order of Compare::Relation.
  constexpr std::array kKernels = {
      &compare_floats<std::equal_to>, &compare_floats<std::not_equal_to>,
      &compare_floats<std::less>,     &compare_floats<std::less_equal>,
      &compare_floats<std::greater>,  &compare_floats<std::greater_equal>};
  const auto relation = static_cast<size_t>(node.as<ops::Compare>()->relation);
  return broadcast_step(node, "compare f32", 1, kKernels.at(relation));
}

bool is_single(Value x) { return x.type().elements() == 1; }

bool accepts_fill(const Node& node) {
  return node.as<ops::Select>() && size_of(node.result().dtype()) == sizeof(uint32_t) &&
         (is_single(node.operand(1)) || is_single(node.operand(2)));
}

Step configure_fill(const Node& node, Lowering& /*lowering*/, Isa /*isa*/) {
  const bool fills_true = is_single(node.operand(1));
  return broadcast_step(
      node, "masked fill", fills_true ? 2 : 1, [=](const Box& box, const KernelArgs& args) {
        const uint32_t fill = *args.input<uint32_t>(fills_true ? 1 : 2);
        const uint32_t flip = fills_true ? 0 : ~0U;
        combine<uint32_t, uint8_t, uint32_t>(box, [=](uint8_t condition, uint32_t x) {
          return x ^ ((x ^ fill) & ((condition != 0 ? ~0U : 0) ^ flip));
        });
      });
}

}  // namespace

const Operator kCompare{accepts_compare, configure_compare};
const Operator kMaskedFill{accepts_fill, configure_fill};

}  // namespace twite::cpu
