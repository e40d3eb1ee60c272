#include "formats/tflite/builders.h"

namespace twite::tflite {

Value within(Value x, int64_t last) {
  return minimum(maximum(x, scalar_like(x, 0)), scalar_like(x, static_cast<double>(last)));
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
