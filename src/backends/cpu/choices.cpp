// Comparisons, choices by a mask, and the integer arithmetic that makes masks and indices.
#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>

#include "backends/cpu/elementwise.h"
#include "backends/cpu/strided.h"
#include "twite/ops/binary.h"

namespace twite::cpu {
namespace {

constexpr ptrdiff_t kBlock = 16;
constexpr int64_t kCost = 8;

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

// Integers and bools come in small tensors, for which one element at a time will do.
template <class To, class A, class B, class Function>
void one_by_one(const Box& box, const Function& function) {
  for (ptrdiff_t r = 0; r < box.planes.count * box.rows.count; ++r) {
    Box one = advanced(advanced(box, box.planes, r / box.rows.count), box.rows, r % box.rows.count);
    for (ptrdiff_t i = 0; i < box.columns.count; ++i, one = advanced(one, one.columns, 1)) {
      function(*reinterpret_cast<To*>(one.to), *reinterpret_cast<const A*>(one.a),
               *reinterpret_cast<const B*>(one.b));
    }
  }
}

// Threads cannot throw, so a kernel that divides by zero says so.
using Fault = std::atomic<bool>;
using Kernel = void (*)(const Box&, Fault&);

Step pair_step(const Node& node, const Lowering& lowering, Isa isa, std::string name, Kernel kernel,
               Columns columns) {
  Step step{std::move(name), {&node}, {}, node.results()};
  const StridedLoops loops(step, lowering, isa, node.operands(), kCost, columns);
  step.run = [=](const KernelArgs& args) {
    Fault fault = false;
    loops.run(args, [&](const Box& box) { kernel(box, fault); });
    require(!fault, "an integer was divided by zero");
  };
  return step;
}

bool is_index(Value x) {
  return !x.element().is_quantized() && (x.dtype() == DType::kI32 || x.dtype() == DType::kI64);
}

template <class T, template <class> class Relation>
void compare(const Box& box, Fault& /*fault*/) {
  if constexpr (std::is_same_v<T, float>) {
    combine<uint8_t, T, T>(box, Relation<T>());
  } else {
    one_by_one<uint8_t, T, T>(box, [](uint8_t& y, T a, T b) { y = Relation<T>()(a, b); });
  }
}

// In the order of Compare::Relation.
template <class T>
constexpr std::array<Kernel, 6> kComparisons = {
    compare<T, std::equal_to>,   compare<T, std::not_equal_to>, compare<T, std::less>,
    compare<T, std::less_equal>, compare<T, std::greater>,      compare<T, std::greater_equal>};

bool accepts_compare(const Node& node) {
  return node.as<ops::Compare>() && node.operand(0).element() == node.operand(1).element() &&
         (node.operand(0).dtype() == DType::kF32 || is_index(node.operand(0)));
}

Step configure_compare(const Node& node, Lowering& lowering, Isa isa) {
  const DType dtype = node.operand(0).dtype();
  const auto& by_relation = dtype == DType::kF32   ? kComparisons<float>
                            : dtype == DType::kI32 ? kComparisons<int32_t>
                                                   : kComparisons<int64_t>;
  const auto relation = static_cast<size_t>(node.as<ops::Compare>()->relation);
  return pair_step(node, lowering, isa, "compare", by_relation.at(relation),
                   dtype == DType::kF32 ? Columns::kDenseOrRepeated : Columns::kAny);
}

// T is unsigned, so that it wraps.
template <class T, template <class> class Function>
void calculate(const Box& box, Fault& /*fault*/) {
  one_by_one<T, T, T>(box, [](T& y, T a, T b) { y = Function<T>()(a, b); });
}

template <class T, ops::Binary::Function kFunction>
void calculate_signed(const Box& box, Fault& fault) {
  using enum ops::Binary::Function;
  one_by_one<T, T, T>(box, [&](T& y, T a, T b) {
    if constexpr (kFunction == kMin || kFunction == kMax) {
      y = kFunction == kMin ? std::min(a, b) : std::max(a, b);
    } else if (b == 0) {
      fault.store(true, std::memory_order_relaxed);
    } else {
      // Dividing the lowest number by -1 would trap.
      const T quotient = b == -1 ? static_cast<T>(-static_cast<uint64_t>(a)) : a / b;
      const T rest = b == -1 ? 0 : a % b;
      const bool floors =
          (kFunction == kFloorDiv || kFunction == kFloorMod) && rest != 0 && (rest < 0) != (b < 0);
      y = kFunction == kDiv || kFunction == kFloorDiv ? quotient - floors : rest + (floors ? b : 0);
    }
  });
}

template <class T>
Kernel calculation(ops::Binary::Function function) {
  using enum ops::Binary::Function;
  if constexpr (sizeof(T) == 1) {
    return function == kAnd  ? calculate<T, std::logical_and>
           : function == kOr ? calculate<T, std::logical_or>
                             : nullptr;
  } else {
    using Signed = std::make_signed_t<T>;
    switch (function) {
        // clang-format off
      case kAdd: return calculate<T, std::plus>;
      case kSub: return calculate<T, std::minus>;
      case kMul: return calculate<T, std::multiplies>;
      case kDiv: return calculate_signed<Signed, kDiv>;
      case kFloorDiv: return calculate_signed<Signed, kFloorDiv>;
      case kMod: return calculate_signed<Signed, kMod>;
      case kFloorMod: return calculate_signed<Signed, kFloorMod>;
      case kMin: return calculate_signed<Signed, kMin>;
      case kMax: return calculate_signed<Signed, kMax>;
      default: return nullptr;
        // clang-format on
    }
  }
}

Kernel integer_kernel(const Node& node) {
  const auto* op = node.as<ops::Binary>();
  if (!op || op->clamp != Clamp{}) return nullptr;
  if (node.result().dtype() == DType::kBool) return calculation<uint8_t>(op->function);
  if (!is_index(node.operand(0)) || !is_index(node.result())) return nullptr;
  return node.result().dtype() == DType::kI32 ? calculation<uint32_t>(op->function)
                                              : calculation<uint64_t>(op->function);
}

bool accepts_integers(const Node& node) { return integer_kernel(node) != nullptr; }

Step configure_integers(const Node& node, Lowering& lowering, Isa isa) {
  return pair_step(node, lowering, isa, "integer arithmetic", integer_kernel(node), Columns::kAny);
}

// Each branch is written only where it is chosen, since the other may be in the result's place.
template <class T, bool kBranch>
void take(const Box& box) {
  one_by_one<T, uint8_t, T>(box, [](T& y, uint8_t condition, T x) {
    const T mask = -static_cast<T>((condition != 0) == kBranch);
    y = (x & mask) | (y & ~mask);
  });
}

bool is_single(Value x) { return x.type().elements() == 1; }

template <class T>
Step select_step(const Node& node, const Lowering& lowering, Isa isa) {
  Step step{"select", {&node}, {}, node.results()};
  const auto pass = [&](int branch) {
    return StridedLoops(step, lowering, isa, {node.operand(0), node.operand(branch)}, kCost,
                        Columns::kAny);
  };
  step.run = [first = pass(1), second = pass(2)](const KernelArgs& args) {
    first.run(args, [](const Box& box) { take<T, true>(box); });
    second.run(args, [](const Box& box) { take<T, false>(box); });
  };
  return step;
}

bool accepts_select(const Node& node) {
  const size_t size = node.as<ops::Select>() ? size_of(node.result().dtype()) : 0;
  return (size == 4 || size == 8) && node.result().dtype() != DType::kC64;
}

Step configure_select(const Node& node, Lowering& lowering, Isa isa) {
  if (size_of(node.result().dtype()) == 8) return select_step<uint64_t>(node, lowering, isa);
  if (!is_single(node.operand(1)) && !is_single(node.operand(2)))
    return select_step<uint32_t>(node, lowering, isa);
  const bool fills_true = is_single(node.operand(1));
  const StridedTensor single = where_is(node.operand(fills_true ? 1 : 2));
  Step step{"masked fill", {&node}, {single.memory}, node.results()};
  const StridedLoops loops(step, lowering, isa, {node.operand(0), node.operand(fills_true ? 2 : 1)},
                           kCost, Columns::kDenseOrRepeated);
  step.run = [=, offset = single.at.offset](const KernelArgs& args) {
    const uint32_t fill = args.input<uint32_t>(0)[offset], flip = fills_true ? 0 : ~0U;
    loops.run(args, [=](const Box& box) {
      combine<uint32_t, uint8_t, uint32_t>(box, [=](uint8_t condition, uint32_t x) {
        return x ^ ((x ^ fill) & ((condition != 0 ? ~0U : 0) ^ flip));
      });
    });
  };
  return step;
}

}  // namespace

const Operator kCompare{accepts_compare, configure_compare};
const Operator kSelect{accepts_select, configure_select};
const Operator kIntegerBinary{accepts_integers, configure_integers};

}  // namespace twite::cpu
