#include "backends/cpu/strided.h"

#include <bit>

namespace twite::cpu {
namespace {

// An axis of one element gets the stride that it would have in dense memory.
std::optional<Dims> row_strides(Value value, const ops::StridedSource& at, const Shape& shape) {
  std::optional<Dims> strides = reshaped_strides(value.shape(), at.strides, shape);
  int64_t covered = 1;
  for (int axis = shape.size() - 1; strides && axis >= 0; --axis) {
    int64_t& stride = (*strides)[axis];
    if (shape[axis] == 1) stride = covered;
    if (stride < covered || (axis == shape.size() - 1 && stride != 1)) return std::nullopt;
    covered = stride * shape[axis];
  }
  return strides;
}

const ops::StridedStore* store_after(Value value, const Lowering& lowering) {
  const Node* user = lowering.sole_user(value);
  return user ? user->as<ops::StridedStore>() : nullptr;
}

}  // namespace

ops::StridedSource absorb_store(Step& step, const Lowering& lowering) {
  if (store_after(step.outputs[0], lowering)) {
    step.nodes.push_back(lowering.sole_user(step.outputs[0]));
    step.outputs = step.nodes.back()->results();
  }
  const auto* store = step.nodes.back()->as<ops::StridedStore>();
  return store ? store->target : ops::StridedSource{0, strides_of(step.outputs[0].shape())};
}

ops::StridedSource read_rows(Step& step, int input, const Shape& shape) {
  const StridedTensor tensor = where_is(step.inputs[input]);
  const std::optional<Dims> strides = row_strides(step.inputs[input], tensor.at, shape);
  if (!strides) return {0, strides_of(shape)};
  step.inputs[input] = tensor.memory;
  return {tensor.at.offset, *strides};
}

ops::StridedSource write_rows(Step& step, const Lowering& lowering, int64_t columns) {
  const Value result = step.outputs[0];
  const Shape rows = {result.type().elements() / columns, columns};
  const ops::StridedStore* store = store_after(result, lowering);
  const std::optional<Dims> strides =
      store ? row_strides(result, store->target, rows) : std::nullopt;
  if (!strides) return {0, strides_of(rows)};
  return {absorb_store(step, lowering).offset, *strides};
}

std::vector<Loop> in_written_order(std::vector<Loop> loops, Loop& origin) {
  for (Loop& loop : loops) {
    if (loop.to >= 0) continue;
    for (const auto member : {&Loop::to, &Loop::a, &Loop::b}) {
      origin.*member += (loop.count - 1) * loop.*member;
      loop.*member = -(loop.*member);
    }
  }
  std::sort(loops.begin(), loops.end(), [](const Loop& x, const Loop& y) { return x.to > y.to; });
  return merged(loops);
}

void bring_inward(std::vector<Loop>& loops, ptrdiff_t Loop::* operand, ptrdiff_t size) {
  const auto dense = std::find_if(loops.begin(), loops.end(),
                                  [&](const Loop& loop) { return loop.*operand == size; });
  if (loops.end() - dense > 2) std::rotate(dense, dense + 1, loops.end() - 1);
}

StridedLoops::StridedLoops(Step& step, const Lowering& lowering, Isa isa,
                           const std::vector<Value>& operands, int64_t cost, Columns columns) {
  const Value result = step.nodes.front()->result();
  const Shape& shape = result.shape();
  std::vector<Loop> loops;
  for (const int64_t size : shape) loops.push_back({static_cast<ptrdiff_t>(size)});
  const auto place = [&](Access& access, ptrdiff_t Loop::* member, Value value,
                         const ops::StridedSource& at) {
    access.size = static_cast<ptrdiff_t>(size_of(value.dtype()));
    origin_.*member = static_cast<ptrdiff_t>(at.offset * access.size);
    for (int axis = 0; axis < shape.size(); ++axis) {
      loops[axis].*member = static_cast<ptrdiff_t>(at.strides[axis] * access.size);
    }
  };
  const auto read = [&](Access& access, ptrdiff_t Loop::* member, Value operand) {
    const StridedTensor tensor = where_is(operand, shape);
    access.input = step.inputs.size();
    step.inputs.push_back(tensor.memory);
    place(access, member, operand, tensor.at);
  };
  place(to_, &Loop::to, result, absorb_store(step, lowering));
  read(a_, &Loop::a, operands[0]);
  b_.input = a_.input;
  if (operands.size() > 1) read(b_, &Loop::b, operands[1]);
  loops = in_written_order(std::move(loops), origin_);

  if (columns != Columns::kAny && !loops.empty()) {
    const Loop inner = loops.back();
    const auto stage = [&](Access& access, ptrdiff_t Loop::* member, bool may_repeat) {
      if (inner.*member == access.size || (may_repeat && inner.*member == 0)) return;
      const int index = std::countr_zero(static_cast<size_t>(access.size));
      access.copy = kernels<CopyKernels>(isa).by_size[index];
      bring_inward(loops, member, access.size);
    };
    const bool repeats = columns == Columns::kDenseOrRepeated;
    stage(to_, &Loop::to, false);
    stage(a_, &Loop::a, repeats && inner.b != 0);
    if (operands.size() > 1) stage(b_, &Loop::b, repeats);
  }
  nest_ = Nest(std::move(loops), cost * shape.product());
}

void StridedLoops::in_blocks(const Box& box, const void* kernel,
                             void (*call)(const void*, const Box&)) const {
  constexpr ptrdiff_t kElements = 1024, kTileRows = 16;
  alignas(kAlignment) std::byte blocks[3][kElements * sizeof(uint64_t)];
  const bool transposes = (a_.copy && box.rows.a == a_.size) || (b_.copy && box.rows.b == b_.size);
  const ptrdiff_t width =
      std::min(box.columns.count, transposes ? kElements / kTileRows : kElements);
  const ptrdiff_t height = kElements / width;

  const auto run_block = [&](const Box& part) {
    Box block = part;
    const auto make_dense = [&](ptrdiff_t Loop::* member, ptrdiff_t size) {
      block.rows.*member = part.columns.count * size;
      block.columns.*member = size;
    };
    const auto gather = [&](const Access& access, ptrdiff_t Loop::* member, const std::byte* from,
                            std::byte* to) {
      make_dense(member, access.size);
      access.copy({to,
                   from,
                   nullptr,
                   {},
                   {part.rows.count, block.rows.*member, part.rows.*member},
                   {part.columns.count, access.size, part.columns.*member}});
      return to;
    };
    if (a_.copy) block.a = gather(a_, &Loop::a, part.a, blocks[0]);
    if (b_.copy) block.b = gather(b_, &Loop::b, part.b, blocks[1]);
    if (!to_.copy) return call(kernel, block);
    make_dense(&Loop::to, to_.size);
    block.to = blocks[2];
    call(kernel, block);
    to_.copy({part.to,
              block.to,
              nullptr,
              {},
              {part.rows.count, part.rows.to, block.rows.to},
              {part.columns.count, part.columns.to, to_.size}});
  };
  for (ptrdiff_t plane = 0; plane < box.planes.count; ++plane) {
    for (ptrdiff_t top = 0; top < box.rows.count; top += height) {
      for (ptrdiff_t left = 0; left < box.columns.count; left += width) {
        Box part =
            advanced(advanced(advanced(box, box.planes, plane), box.rows, top), box.columns, left);
        part.planes = {};
        part.rows.count = std::min(height, box.rows.count - top);
        part.columns.count = std::min(width, box.columns.count - left);
        run_block(part);
      }
    }
  }
}

}  // namespace twite::cpu
