// Pooling and reductions as steps.
#include "backends/cpu/elementwise.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/strided.h"
#include "ops/quantized.h"
#include "twite/ops/pool.h"
#include "twite/ops/reduce.h"

namespace twite::cpu {
namespace {

using Function = ops::Reduce::Function;

constexpr int64_t kMaxByteTerms = 1 << 23, kMaxInt16Terms = 1 << 16;  // Their sum fits an int32.

bool has_supported_numbers(const Node& node, Function function, double terms) {
  const Value x = node.operand(0), y = node.result();
  if (function == Function::kProduct || x.type().elements() == 0) return false;
  if (x.dtype() == DType::kF32) return y.dtype() == DType::kF32;
  if (function == Function::kMin || function == Function::kMax)
    return (is_byte(x.dtype()) || are_int16({x})) && x.element() == y.element();
  if (are_int16({x, y})) return terms <= kMaxInt16Terms;
  return is_quantized_byte(x) && is_quantized_byte(y) && terms <= kMaxByteTerms;
}

float sum_factor(const Node& node, int64_t divisor) {
  if (node.result().dtype() == DType::kF32) return 1.0F / static_cast<float>(divisor);
  return rescale_multiplier(node.operand(0).element(), node.result().element(), divisor);
}

// `task` brings the channels, and the input's strides in elements, as do the windows.
Step fold_step(Step step, const Lowering& lowering, Function function, FoldTask task,
               std::vector<FoldWindow> windows, Isa isa, const WindowAxis* height = nullptr) {
  const Node& node = *step.nodes.front();
  const Type &x = node.operand(0).type(), &y = node.result().type();
  const ptrdiff_t size = size_of(x.dtype());
  const auto& all = kernels<FoldKernels>(isa);
  const auto& table = size == 1 ? all.bytes : size == 2 ? all.int16 : all.floats;
  const auto kernel = function == Function::kMin   ? table.min
                      : function == Function::kMax ? table.max
                                                   : table.sum;
  task.windows_per_image = std::ssize(windows);
  task.pixels = y.elements() / task.channels;
  const ops::StridedSource target = write_rows(step, lowering, task.channels);
  task.output_stride = target.strides[0];
  for (ptrdiff_t* stride :
       {&task.image_stride, &task.row_stride, &task.column_stride, &task.output_stride})
    *stride *= size;
  for (FoldWindow& window : windows) window.offset *= size;
  if (is_integer(x.dtype())) {
    task.byte_input = byte_operand(x.element);
    task.byte_range = byte_range(y.element);
  }

  step.kernel = size == 1 ? "fold bytes" : size == 2 ? "fold int16" : "fold f32";
  if (height && step.inputs[0] == node.operand(0) && step.outputs[0] == node.result()) {
    const auto run_rows = [task, kernel, windows, width = y.shape[2]](const KernelArgs& args,
                                                                      const RowRange& rows) {
      FoldTask part = task;
      part.input = args.input<std::byte>(0);
      part.output = args.output<std::byte>();
      part.windows = windows.data();
      part.first_pixel = rows.first * width;
      part.pixels = (rows.last - rows.first) * width;
      kernel(part);
    };
    step.rows = {run_rows, *height};
  }
  step.run = [task, kernel, size, start = target.offset * size, windows = std::move(windows),
              work = 2 * std::max(x.bytes(), y.bytes())](const KernelArgs& args) {
    const bool by_channel = task.pixels < args.pool.size();
    parallel_ranges(args.pool, by_channel ? task.channels : task.pixels,
                    by_channel ? kAlignment : 1, work,
                    [&](int64_t first, int64_t last, int /*thread*/) {
                      FoldTask part = task;
                      const int64_t offset = by_channel ? first * size : 0;
                      part.input = args.input<std::byte>(0) + offset;
                      part.output = args.output<std::byte>() + start + offset;
                      part.windows = windows.data();
                      part.first_pixel = by_channel ? 0 : first;
                      (by_channel ? part.channels : part.pixels) = last - first;
                      kernel(part);
                    });
  };
  return step;
}

// The taps of one output that fall inside the input.
struct Inside {
  Inside(const WindowAxis& axis, int64_t index) {
    const int64_t origin = axis.position(index, 0);
    const int64_t first = ceil_div(std::max<int64_t>(-origin, 0), axis.dilation);
    start = axis.position(index, first);
    taps = std::min(axis.size, ceil_div(std::max<int64_t>(axis.input - origin, 0), axis.dilation)) -
           first;
  }

  int64_t start, taps;
};

Function pool_function(const Node& node) {
  return node.as<ops::MaxPool>() ? Function::kMax : Function::kMean;
}

Geometry pool_geometry(const Node& node) {
  const Shape& input = node.operand(0).shape();
  const auto* max_pool = node.as<ops::MaxPool>();
  return max_pool ? max_pool->geometry(input) : node.as<ops::AveragePool>()->geometry(input);
}

bool accepts_pool(const Node& node) {
  if (!(node.as<ops::MaxPool>() || node.as<ops::AveragePool>()) || node.operand(0).rank() > 4)
    return false;
  const Geometry geometry = pool_geometry(node);
  for (const WindowAxis& axis : geometry.axes) {
    for (int64_t index = 0; index < axis.output; ++index) {
      if (Inside(axis, index).taps <= 0) return false;
    }
  }
  const double terms =
      static_cast<double>(geometry.height().size) * static_cast<double>(geometry.width().size);
  return has_supported_numbers(node, pool_function(node), terms);
}

Step configure_pool(const Node& node, Lowering& lowering, Isa isa) {
  const Geometry geometry = pool_geometry(node);
  const WindowAxis &height = geometry.height(), &width = geometry.width();
  const auto* average = node.as<ops::AveragePool>();
  const int64_t channels = node.operand(0).dim(-1);
  Step step = step_of(node, {});
  const auto [offset, strides] =
      read_rows(step, 0, {node.operand(0).dim(0), height.input, width.input, channels});
  std::vector<FoldWindow> windows;
  for (int64_t y = 0; y < height.output; ++y) {
    for (int64_t x = 0; x < width.output; ++x) {
      const Inside rows(height, y), columns(width, x);
      windows.push_back({offset + rows.start * strides[1] + columns.start * strides[2], rows.taps,
                         columns.taps,
                         average ? sum_factor(node, average->counted_taps(height, y) *
                                                        average->counted_taps(width, x))
                                 : 1});
    }
  }
  const FoldTask task{.image_stride = strides[0],
                      .row_stride = height.dilation * strides[1],
                      .column_stride = width.dilation * strides[2],
                      .channels = channels};
  const bool is_image = node.result().rank() == 4 && node.result().dim(0) == 1;
  return fold_step(std::move(step), lowering, pool_function(node), task, std::move(windows), isa,
                   is_image ? &height : nullptr);
}

// The input's shape with like neighbours joined, as [kept, reduced, kept, reduced, kept], if it can
// be.
std::optional<std::array<int64_t, 5>> alternating_sizes(const Node& node) {
  const Shape& shape = node.operand(0).shape();
  std::array<int64_t, 5> sizes = {1, 1, 1, 1, 1};
  int slot = 4;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (node.as<ops::Reduce>()->axes.contains(axis) != (slot % 2 == 1) && --slot < 0)
      return std::nullopt;
    sizes[slot] *= shape[axis];
  }
  if (sizes[1] == 1) std::swap(sizes[0], sizes[2]);  // Images, unlike windows, need no list.
  return sizes;
}

bool accepts_reduce(const Node& node) {
  const auto* op = node.as<ops::Reduce>();
  const auto sizes = op ? alternating_sizes(node) : std::nullopt;
  return sizes &&
         has_supported_numbers(node, op->function, static_cast<double>((*sizes)[1] * (*sizes)[3]));
}

Step configure_reduce(const Node& node, Lowering& lowering, Isa isa) {
  const Function function = node.as<ops::Reduce>()->function;
  const auto [images, rows, between, columns, channels] = *alternating_sizes(node);
  const float factor = sum_factor(node, function == Function::kMean ? rows * columns : 1);
  std::vector<FoldWindow> windows;
  for (int64_t i = 0; i < between; ++i)
    windows.push_back({i * columns * channels, rows, columns, factor});
  const int64_t row = between * columns * channels;
  const FoldTask task{.image_stride = rows * row,
                      .row_stride = row,
                      .column_stride = channels,
                      .channels = channels};
  return fold_step(step_of(node, {}), lowering, function, task, std::move(windows), isa);
}

}  // namespace

const Operator kPool{accepts_pool, configure_pool};
const Operator kReduce{accepts_reduce, configure_reduce};

}  // namespace twite::cpu
