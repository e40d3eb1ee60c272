#include "twite/ops/movement.h"

#include <algorithm>

#include "ops/checks.h"
#include "ops/rows.h"

namespace twite::ops {
namespace {

// The element type of a per-axis quantization whose axis becomes `axis`, keeping `count` of its
// channels from `start` on.
Element moved(const Element& element, int axis, int64_t count, int64_t start = 0,
              int64_t step = 1) {
  if (count == 0) return element.dtype();
  Quantization kept{.axis = axis};
  for (int64_t i = 0; i < count; ++i) {
    kept.scales.push_back(element.scale(start + i * step));
    kept.zero_points.push_back(element.zero_point(start + i * step));
  }
  return {element.dtype(), std::move(kept)};
}

int quantized_axis(const Type& type) { return type.element.quantization()->axis; }

void require_per_tensor(const Type& type) {
  if (type.element.per_axis()) unsupported("it cannot take {} elements", type.element);
}

void copy_from(const StridedSource& source, const ConstView& in, const View& out) {
  copy_strided(out.shape(), size_of(out.dtype()), {in.data, source.offset, source.strides},
               {out.data, 0, strides_of(out.shape())});
}

// Which of `size` elements fills `position`, a place outside them.
int64_t pad_source(Pad::Mode mode, int64_t position, int64_t size) {
  const auto cycle = [&](int64_t period) { return (position % period + period) % period; };
  if (mode == Pad::Mode::kEdge || size == 1) return std::clamp<int64_t>(position, 0, size - 1);
  if (mode == Pad::Mode::kWrap) return cycle(size);
  const int64_t repeated = mode == Pad::Mode::kSymmetric ? 1 : 0;
  const int64_t phase = cycle(2 * (size - 1 + repeated));
  return phase < size ? phase : 2 * size - 2 + repeated - phase;
}

}  // namespace

void Reshape::describe(Attributes& attributes) const { attributes("shape", shape); }

Type Reshape::infer(Types in) const {
  const int64_t count = in[0].elements();
  Shape result = shape;
  if (int64_t* open = std::find(result.begin(), result.end(), -1); open != result.end()) {
    *open = 1;
    // Any size would fit beside a zero, so the sizes that are not zero decide, as in TensorFlow.
    const auto product = [skips = result.contains(0)](Shape sizes) {
      if (skips) std::replace(sizes.begin(), sizes.end(), 0, 1);
      return sizes.product();
    };
    *open = product(in[0].shape) / product(result);
  }
  require(std::all_of(result.begin(), result.end(), [](int64_t size) { return size >= 0; }) &&
              result.product() == count,
          "{} cannot be reshaped to {}", in[0].shape, shape);
  if (!in[0].element.per_axis()) return in[0].with_shape(result);

  const int from = quantized_axis(in[0]);
  for (int to = 0; to < result.size(); ++to) {
    if (result[to] == in[0].shape[from] &&
        result.slice(to).product() == in[0].shape.slice(from).product()) {
      return {moved(in[0].element, to, result[to]), result};
    }
  }
  unsupported("reshaping {} to {} would break up its quantized axis", in[0], result);
}

void Reshape::reference(Inputs in, Outputs out) const {
  std::copy_n(in[0].bytes().data(), in[0].type.bytes(), out[0].bytes().data());
}

StridedSource Transpose::source(const Shape& input) const {
  return {0, strides_of(input).picked(order)};
}

void Transpose::describe(Attributes& attributes) const { attributes("order", order); }

Type Transpose::infer(Types in) const {
  require(order.size() == in[0].rank() && is_permutation(order),
          "{} is no order for the axes of {}", order, in[0].shape);
  Type result = in[0].with_shape(in[0].shape.picked(order));
  if (result.element.per_axis()) {
    const auto axis = static_cast<int>(inverse_permutation(order)[quantized_axis(in[0])]);
    result.element = moved(result.element, axis, result.shape[axis]);
  }
  return result;
}

void Transpose::reference(Inputs in, Outputs out) const {
  copy_from(source(in[0].shape()), in[0], out[0]);
}

Slice Slice::whole(const Shape& shape) {
  return {Dims::filled(shape.size(), 0), shape, Dims::filled(shape.size(), 1)};
}

StridedSource Slice::source(const Shape& input) const {
  StridedSource source{0, strides_of(input)};
  for (int i = 0; i < input.size(); ++i) {
    // The start of an empty axis and the step of a single element may be anything.
    if (sizes[i] > 0) source.offset += starts[i] * source.strides[i];
    if (sizes[i] > 1) source.strides[i] *= steps[i];
  }
  return source;
}

void Slice::describe(Attributes& attributes) const {
  attributes("starts", starts)("sizes", sizes)("steps", steps, Dims::filled(steps.size(), 1));
}

Type Slice::infer(Types in) const {
  const Shape& shape = in[0].shape;
  bool fits =
      starts.size() == shape.size() && sizes.size() == shape.size() && steps.size() == shape.size();
  for (int i = 0; fits && i < shape.size(); ++i) {
    const auto inside = [&](int64_t index) { return index >= 0 && index < shape[i]; };
    fits = sizes[i] == 0 || (sizes[i] > 0 && steps[i] != 0 && inside(starts[i]) &&
                             inside(checked_add(starts[i], checked_mul(sizes[i] - 1, steps[i]))));
  }
  require(fits, "a slice of {} from {} in steps of {} does not fit {}", sizes, starts, steps,
          shape);
  if (!in[0].element.per_axis()) return in[0].with_shape(sizes);
  const int axis = quantized_axis(in[0]);
  return {moved(in[0].element, axis, sizes[axis], starts[axis], steps[axis]), sizes};
}

void Slice::reference(Inputs in, Outputs out) const {
  copy_from(source(in[0].shape()), in[0], out[0]);
}

StridedSource Broadcast::source(const Shape& input) const {
  return {0, broadcast_strides(input, shape)};
}

void Broadcast::describe(Attributes& attributes) const { attributes("shape", shape); }

Type Broadcast::infer(Types in) const {
  require(broadcast_shapes(in[0].shape, shape) == shape, "{} cannot be broadcast to {}",
          in[0].shape, shape);
  require_per_tensor(in[0]);
  return in[0].with_shape(shape);
}

void Broadcast::reference(Inputs in, Outputs out) const {
  copy_from(source(in[0].shape()), in[0], out[0]);
}

void Concat::describe(Attributes& attributes) const { attributes("axis", axis); }

Type Concat::infer(Types in) const {
  require_axis(axis, in[0]);
  int64_t total = 0;
  for (const Type& part : in) {
    require(part.element == in[0].element && part.rank() == in[0].rank() &&
                part.shape.with(axis, 0) == in[0].shape.with(axis, 0),
            "{} and {} cannot be joined along axis {}", in[0], part, axis);
    total = checked_add(total, part.shape[axis]);
  }
  return in[0].with_shape(in[0].shape.with(axis, total));
}

void Concat::reference(Inputs in, Outputs out) const {
  Strided<void> target{out[0].data, 0, strides_of(out[0].shape())};
  for (const ConstView& part : in) {
    copy_strided(part.shape(), size_of(part.dtype()), {part.data, 0, strides_of(part.shape())},
                 target);
    target.offset += part.shape()[axis] * target.strides[axis];
  }
}

void Pad::describe(Attributes& attributes) const {
  attributes("before", before)("after", after);
  attributes.choice("mode", mode, {"constant", "edge", "reflect", "symmetric", "wrap"});
}

Type Pad::infer(Types in) const {
  Shape shape = in[0].shape;
  require(before.size() == shape.size() && after.size() == shape.size(),
          "padding of {} and {} does not suit {}", before, after, shape);
  require_per_tensor(in[0]);
  for (int i = 0; i < shape.size(); ++i) {
    require(before[i] >= 0 && after[i] >= 0, "padding of {} and {} is negative", before, after);
    const int64_t added = checked_add(before[i], after[i]);
    require(mode == Mode::kConstant || shape[i] > 0 || added == 0,
            "an empty axis has nothing to be padded with");
    shape[i] = checked_add(shape[i], added);
  }
  if (in.size() > 1) {
    require(in[1].element == in[0].element && in[1].elements() == 1, "{} cannot be padded with {}",
            in[0], in[1]);
  }
  return in[0].with_shape(shape);
}

void Pad::reference(Inputs in, Outputs out) const {
  const Shape& shape = out[0].shape();
  const size_t size = size_of(out[0].dtype());
  const Dims strides = strides_of(shape);
  if (mode == Mode::kConstant) {
    const int64_t zero = in[0].type.element.zero_point();  // Its low bytes suit any type.
    copy_strided(shape, size,
                 {in.size() > 1 ? in[1].data : &zero, 0, Dims::filled(shape.size(), 0)},
                 {out[0].data, 0, strides});
  }
  int64_t corner = 0;
  for (int i = 0; i < shape.size(); ++i) corner += before[i] * strides[i];
  copy_strided(in[0].shape(), size, {in[0].data, 0, strides_of(in[0].shape())},
               {out[0].data, corner, strides});
  if (mode == Mode::kConstant) return;

  // Grows the filled box one axis at a time, copying slabs from within it.
  Shape box = in[0].shape();
  for (int i = 0; i < shape.size(); ++i) {
    for (int64_t position = -before[i]; position < box[i] + after[i]; ++position) {
      if (position >= 0 && position < box[i]) continue;
      const int64_t source = pad_source(mode, position, box[i]);
      copy_strided(box.with(i, 1), size, {out[0].data, corner + source * strides[i], strides},
                   {out[0].data, corner + position * strides[i], strides});
    }
    corner -= before[i] * strides[i];
    box[i] = shape[i];
  }
}

}  // namespace twite::ops
