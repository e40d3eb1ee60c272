#include "formats/tflite/builders.h"

namespace twite::tflite {

Value within(Value x, int64_t last) {
  return minimum(maximum(x, scalar_like(x, 0)), scalar_like(x, static_cast<double>(last)));
}

Value dilate(Value x, const Dims& dilations, Value fill) {
  require(dilations.size() == x.rank(), "the dilations {} do not suit {}", dilations, x.shape());
  const Dims none = Dims::filled(dilations.size() + 1, 0);
  for (int axis = 0; axis < dilations.size(); ++axis) {
    require(dilations[axis] > 0, "the dilations {} are not positive", dilations);
    const int64_t gap = dilations[axis] - 1;
    if (gap == 0) continue;
    const Shape spread = x.shape().with(axis, checked_mul(x.dim(axis), dilations[axis]));
    x = pad(unsqueeze(x, {axis + 1}), none, none.with(axis + 1, gap), ops::Pad::Mode::kConstant,
            fill);
    x = slice(reshape(x, spread), axis, 0, std::max<int64_t>(spread[axis] - gap, 0));
  }
  return x;
}

Value windows(Value x, int axis, int64_t size, int64_t stride, int64_t dilation) {
  require(size > 0 && stride > 0 && dilation > 0,
          "a window's size {}, stride {} and dilation {} are not all positive", size, stride,
          dilation);
  const int64_t slack = x.dim(axis) - 1 - checked_mul(size - 1, dilation);
  const int64_t places = slack < 0 ? 0 : slack / stride + 1;
  if (stride == size && dilation == 1) {
    Shape shape = x.shape().with(axis, size);
    shape.insert(axis, places);
    return reshape(slice(x, axis, 0, places * size), shape);
  }
  return gather(x, iota(x.graph(), places, 0, 2, stride) + iota(x.graph(), size, 0, 1, dilation),
                axis);
}

}  // namespace twite::tflite
