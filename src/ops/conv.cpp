#include "twite/ops/conv.h"

#include "base/scratch.h"
#include "ops/products.h"

namespace twite::ops {
namespace {

constexpr int64_t kOutside = -1;

Dims spatial(const Shape& shape) { return shape.slice(1, shape.size() - 1); }

Window sized(Window window, const Shape& input, const Shape& weights) {
  require(input.size() >= 3 && weights.size() == input.size(),
          "an input of {} does not suit weights of {}", input, weights);
  require(window.size.empty() || window.size == spatial(weights),
          "a window of {} does not suit weights of {}", window.size, weights);
  window.size = spatial(weights);
  return window;
}

template <class Convolution>
Type infer_convolution(const Convolution& op, Types in) {
  const Shape& input = in[0].shape;
  const Shape& weights = in[1].shape;
  const Geometry geometry = op.geometry(input, weights);
  require(op.groups > 0 && weights[0] % op.groups == 0 && weights.back() > 0 &&
              input.back() == checked_mul(weights.back(), op.groups),
          "weights of {} in {} groups do not suit {} input channels", weights, op.groups,
          input.back());
  return {product_element(in, 0, op.clamp, op.output),
          Shape{input[0]}.joined(geometry.output()).joined({weights[0]})};
}

// The input that a tap brings to an output, along one axis.
int64_t gathered(const WindowAxis& axis, int64_t output, int64_t tap) {
  const int64_t input = axis.position(output, tap);
  return input >= 0 && input < axis.input ? input : kOutside;
}

int64_t scattered(const WindowAxis& axis, int64_t output, int64_t tap) {
  const int64_t distance = output - axis.position(0, tap);
  const bool lands = distance >= 0 && distance % axis.stride == 0;
  return lands && distance / axis.stride < axis.input ? distance / axis.stride : kOutside;
}

// The sum for output pixel (z, y, x), over `depth` channels of an image of `channels`.
template <auto kSource, class T>
T window_sum(const Geometry& g, int64_t z, int64_t y, int64_t x, const T* image, int64_t channels,
             const T* filter, int64_t depth) {
  T sum = 0;
  for (int64_t kz = 0; kz < g.depth().size; ++kz) {
    const int64_t iz = kSource(g.depth(), z, kz);
    for (int64_t ky = 0; ky < g.height().size && iz != kOutside; ++ky) {
      const int64_t iy = kSource(g.height(), y, ky);
      for (int64_t kx = 0; kx < g.width().size && iy != kOutside; ++kx) {
        const int64_t ix = kSource(g.width(), x, kx);
        if (ix == kOutside) continue;
        const int64_t pixel = (iz * g.height().input + iy) * g.width().input + ix;
        const int64_t tap = (kz * g.height().size + ky) * g.width().size + kx;
        sum = plus(sum, dot(image + pixel * channels, filter + tap * depth, depth));
      }
    }
  }
  return sum;
}

template <auto kSource, class Convolution>
void convolve(const Convolution& op, Inputs in, const View& out) {
  const Geometry g = op.geometry(in[0].shape(), in[1].shape());
  const int64_t batch = in[0].shape()[0];
  const int64_t channels = in[0].shape().back();
  const int64_t filters = in[1].shape()[0];
  const int64_t depth = in[1].shape().back();
  with_number_type(in[0].dtype(), [&]<class T>(T) {
    const Scratch<T> input(in[0].type.elements());
    const Scratch<T> filter(g.taps() * depth);
    const Scratch<T> sums(batch * g.output_pixels());
    load_centred<T>(in[0], {}, input);
    for (int64_t o = 0; o < filters; ++o) {
      load_centred<T>(in[1], {o * g.taps() * depth}, filter, o);
      const int64_t first_channel = o / (filters / op.groups) * depth;
      T* sum = sums.data();
      for (int64_t n = 0; n < batch; ++n) {
        const T* image = input.data() + n * g.input_pixels() * channels + first_channel;
        for (int64_t z = 0; z < g.depth().output; ++z) {
          for (int64_t y = 0; y < g.height().output; ++y) {
            for (int64_t x = 0; x < g.width().output; ++x) {
              *sum++ = window_sum<kSource>(g, z, y, x, image, channels, filter.data(), depth);
            }
          }
        }
      }
      finish_channel(sums, o, op.clamp, in, out, {o, filters});
    }
  });
}

}  // namespace

Geometry Conv::geometry(const Shape& input, const Shape& weights) const {
  const Window whole = sized(window, input, weights);
  return resolve(padding, whole, spatial(input));
}

void Conv::describe(Attributes& attributes) const {
  attributes("window", window)("padding", padding)("groups", groups, 1);
  attributes("clamp", clamp, {})("output", output);
}

Type Conv::infer(Types in) const { return infer_convolution(*this, in); }

int64_t Conv::multiply_adds(Types in, const Type& result) const {
  return checked_mul(result.elements(), in[1].shape.slice(1).product());
}

void Conv::reference(Inputs in, Outputs out) const { convolve<gathered>(*this, in, out[0]); }

Geometry TransposedConv::geometry(const Shape& input, const Shape& weights) const {
  const Window whole = sized(window, input, weights);
  return resolve(padding, whole, spatial(input), &size);
}

void TransposedConv::describe(Attributes& attributes) const {
  attributes("window", window)("padding", padding)("size", size.output, {})("extra", size.extra,
                                                                            {});
  attributes("groups", groups, 1)("clamp", clamp, {})("output", output);
}

Type TransposedConv::infer(Types in) const { return infer_convolution(*this, in); }

int64_t TransposedConv::multiply_adds(Types in, const Type& /*result*/) const {
  return checked_mul(in[0].elements() / in[0].shape.back(), in[1].elements());
}

void TransposedConv::reference(Inputs in, Outputs out) const {
  convolve<scattered>(*this, in, out[0]);
}

}  // namespace twite::ops
