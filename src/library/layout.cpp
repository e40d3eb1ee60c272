#include "library/layout.h"

#include <algorithm>
#include <cstdlib>

namespace twite {
namespace {

Dims effective_strides(const TensorSpec& spec) {
  const Shape& shape = spec.type.shape;
  Dims strides = spec.strides.empty() ? strides_of(shape) : spec.strides;
  require(strides.size() == shape.size(), "the strides {} do not suit the shape {}", strides,
          shape);
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

// Each stride must step over all that the smaller ones cover.
bool is_nested(const Shape& shape, const Dims& strides) {
  Dims order = Dims::range(0, shape.size());
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return std::abs(strides[a]) < std::abs(strides[b]); });
  int64_t covered = 1;
  for (const int64_t axis : order) {
    if (shape[axis] > 1 && std::abs(strides[axis]) < covered) return false;
    covered += (shape[axis] - 1) * std::abs(strides[axis]);
  }
  return true;
}

}  // namespace

Stretch stretch_of(const TensorSpec& spec) {
  const Dims strides = effective_strides(spec);
  if (spec.type.elements() == 0) return {};
  Stretch stretch{spec.offset, checked_add(spec.offset, 1)};
  for (int axis = 0; axis < strides.size(); ++axis) {
    int64_t& edge = strides[axis] < 0 ? stretch.first : stretch.end;
    edge = checked_add(edge, checked_mul(strides[axis], spec.type.shape[axis] - 1));
  }
  return stretch;
}

size_t TensorSpec::bytes() const { return Type{type.dtype(), {stretch_of(*this).end}}.bytes(); }

bool is_dense(const TensorSpec& spec) {
  return spec.type.elements() == 0 ||
         (spec.offset == 0 && effective_strides(spec) == effective_strides(spec.type));
}

TensorSpec checked_layout(TensorSpec spec, bool is_written) {
  require(spec.type.is_static(), "{} is not a complete type", spec.type);
  spec.type.check();
  // A type allows it for the sake of a filter's unused channels.
  const Element& element = spec.type.element;
  require(!element.is_quantized() || element.per_axis() || element.scale() > 0,
          "its scale is zero");
  require(stretch_of(spec).first >= 0, "with strides {} and offset {} it starts before its memory",
          spec.strides, spec.offset);
  spec.strides = effective_strides(spec);
  require(spec.bytes() == 0 || !is_written || is_nested(spec.type.shape, spec.strides),
          "with strides {}, elements of {} could share a place", spec.strides, spec.type.shape);
  return spec;
}

}  // namespace twite
