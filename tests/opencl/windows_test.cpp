// Depthwise convolution, pooling and resizing.
#include <cmath>

#include "opencl/trial.h"

namespace twite::testing {
namespace {

using enum DType;
using Mode = ops::Resize::Mode;

Padding any_padding(DeviceTrial& t, const Window& window) {
  Padding padding = Padding::of({}, {});
  for (const int64_t size : window.size) {
    padding.before.push_back(t.integer(0, size));  // So a window may lie wholly on it.
    padding.after.push_back(t.integer(0, size));
  }
  padding.ceil_mode = t.chance(0.5);
  return t.pick({padding, padding, Padding::valid(), Padding::same_upper(), Padding::same_lower()});
}

Window dilated(DeviceTrial& t, const Dims& size, int64_t stride) {
  Window window{size};
  for (int axis = 0; axis < size.size(); ++axis) {
    window.strides.push_back(stride);
    window.dilations.push_back(t.pick({1, 1, 2, 3}));
  }
  return window;
}

// With room for a whole tile along each axis, unless `room` says less.
Value input_under(DeviceTrial& t, const Element& element, const Window& window, int64_t channels,
                  int64_t room = 4) {
  Shape shape = {t.integer(1, 2)};
  for (int axis = 0; axis < window.size.size(); ++axis) {
    const int64_t taps = window.size[axis] + room * window.strides[axis];
    shape.push_back(taps * window.dilations[axis] + t.integer(0, room));
  }
  return t.input(element, shape.joined({channels}));
}

Element numbers(DeviceTrial& t, DType dtype, double scale = 0.05) {
  if (is_float(dtype)) return dtype;
  return t.quantized(dtype, size_of(dtype) == 1 ? scale : scale / 256);
}

double tolerance(DType dtype) { return dtype == kF16 ? 2e-3 : dtype == kBF16 ? 2e-2 : 1e-5; }

// Signed integers are symmetric, with a scale for each channel.
Element weights_for(DeviceTrial& t, DType input, int64_t channels) {
  if (is_float(input)) return input;
  Quantization quantization;
  for (int64_t c = 0; c < channels; ++c) {
    quantization.scales.push_back(static_cast<float>(t.real(0.005, 0.01)));
    quantization.zero_points.push_back(input == kU8 ? static_cast<int32_t>(t.integer(1, 255)) : 0);
  }
  return {input == kU8 ? kU8 : kI8, quantization};
}

Value depthwise(DeviceTrial& t, Value x, const Window& window, int64_t multiplier = 1) {
  const int64_t channels = x.dim(-1) * multiplier;
  const Value weights = t.constant(weights_for(t, x.dtype(), channels),
                                   Shape{channels}.joined(window.size).joined({1}));
  const DType bias = is_float(x.dtype()) ? x.dtype() : x.dtype() == kI16 ? kI64 : kI32;
  const Clamp clamp = t.pick<Clamp>({{}, Clamp::relu(), {-1, 2}});
  return emit(
      ops::Conv{window, any_padding(t, window), x.dim(-1), clamp, numbers(t, x.dtype(), 0.2)},
      {x, weights, t.constant(bias, {channels})});
}

TEST(DeviceDepthwise, EveryVariantMatchesTheReference) {
  struct Case {
    DType dtype;
    int64_t size, stride;
  };
  const Case cases[] = {{kF32, 3, 2}, {kU8, 3, 2},  {kF32, 3, 1},  {kI16, 3, 1}, {kF32, 5, 2},
                        {kI8, 3, 1},  {kF16, 3, 1}, {kBF16, 5, 1}, {kI8, 5, 2}};
  for (int variant = 0; variant < std::ssize(cases); ++variant) {
    const Case& c = cases[variant];
    for_each_device_trial(8, [&](DeviceTrial& t) {
      t.variant = variant;
      const Window window = dilated(t, {c.size, c.size}, c.stride);
      const Value x = input_under(t, numbers(t, c.dtype), window, 8 * t.integer(1, 5));
      t.expect(depthwise(t, x, window), variant + 1 < std::ssize(cases) ? "depthwise by" : "shares",
               tolerance(c.dtype));
    });
  }
}

TEST(DeviceDepthwise, AnyRankAndMultiplierTakesATail) {
  for (const Dims& size : {Dims{4}, Dims{40}, Dims{2, 3, 2}, Dims{2, 3}}) {
    for_each_device_trial(6, [&](DeviceTrial& t) {
      const Window window = dilated(t, size, 1);
      const Value x = input_under(t, kF32, window, 2 * t.integer(1, 4) + 1, 2);
      const Value y = depthwise(t, x, window, t.integer(1, 3));
      t.expect(sigmoid(y + t.input(kF32, y.shape())), "depthwise");
    });
  }
}

TEST(DeviceDepthwise, ComputedIntegersGiveSumsOrReals) {
  for (const Element& output : {Element(kI32), Element(kF32), Element(kI16, 1e3F, 0)}) {
    for_each_device_trial(4, [&](DeviceTrial& t) {
      const Window window = dilated(t, {3, 2}, 2);
      const Value x = input_under(t, numbers(t, kU8), window, 4, 2);
      const Value weights = t.input(weights_for(t, kU8, 4), {4, 3, 2, 1});
      const Value bias = t.input(t.tensor({kI32, {4}}, INT32_MAX - 9000, INT32_MAX));
      t.expect(emit(ops::Conv{window, any_padding(t, window), 4, {}, output}, {x, weights, bias}),
               "depthwise", 0);
    });
  }
}

Value average_pool(DeviceTrial& t, Value x, const Window& window, const Padding& padding) {
  const auto divisor = static_cast<ops::AveragePool::Divisor>(t.integer(0, 1));
  return emit(ops::AveragePool{window, padding, divisor, numbers(t, x.dtype(), 0.02)}, {x});
}

TEST(DevicePool, SmallWindowsMatchTheReference) {
  int variant = 0;
  for (const auto& [dtype, size] :
       {std::pair{kF32, Dims{3, 3}}, {kI8, {2, 2}}, {kF16, {3, 3}}, {kI16, {2, 3, 2}}}) {
    for_each_device_trial(10, [&, dtype = dtype, size = size](DeviceTrial& t) {
      t.variant = variant;
      const Window window = dilated(t, size, 2);
      const Value x = input_under(t, numbers(t, dtype), window, 4 * (2 * t.integer(0, 2) + 1), 2);
      t.graph->add_output(emit(ops::MaxPool{window, any_padding(t, window)}, {x}));
      t.expect(average_pool(t, x, window, any_padding(t, window)), "_pool", tolerance(dtype));
    });
    ++variant;
  }
}

TEST(DevicePool, LargeWindowsAreShared) {
  for (const auto& [dtype, side] : {std::pair{kF32, 7}, {kU8, 20}, {kI16, 190}}) {
    for_each_device_trial(4, [&, dtype = dtype, side = side](DeviceTrial& t) {
      const Window window{{side, side + t.integer(0, 1)}};
      const Value x = t.input(numbers(t, dtype), {1, side + t.integer(0, 1), side + 1, 12});
      t.expect(average_pool(t, x, window, Padding::valid()), "shares");
    });
  }
}

TEST(DevicePool, NanPassesThroughAMaximum) {
  for (const int64_t size : {3, 100}) {
    for_each_device_trial(5, [&](DeviceTrial& t) {
      const Tensor x = t.tensor({kF32, {1, 2 * size, 3}});
      static_cast<float*>(x.data)[t.integer(0, 6 * size - 1)] = NAN;
      t.expect(emit(ops::MaxPool{{{size}, {size}}}, {t.input(x)}), "max_pool", 0);
    });
  }
}

// No size stays as it is, so each case keeps to the same programs.
void expect_resize(DType dtype, Mode mode, const Dims& axes, int64_t channels, double stretch = 1) {
  for_each_device_trial(8, [&](DeviceTrial& t) {
    const Shape shape = {t.integer(2, 3), t.integer(2, 9), t.integer(2, 9), channels};
    ops::Resize op{{}, mode, static_cast<ops::Resize::Rounding>(t.integer(0, 3))};
    op.exclude_outside = t.chance(0.3);
    for (const int64_t axis : axes) {
      using Axis = ops::Resize::Axis;
      const auto line_up = t.pick({&Axis::asymmetric, &Axis::half_pixel, &Axis::align_corners});
      const int64_t size = shape[axis] + t.pick({-1, 1, 4, 11});
      op.axes.push_back(line_up(static_cast<int>(axis), shape[axis], size));
      op.axes.back().stretch = stretch;
    }
    const Value y = emit(op, {t.input(dtype == kI64 ? dtype : numbers(t, dtype), shape)});
    t.expect(dtype == kF32 ? y + t.input(kF32, y.shape()) : y, "resize", 0);
  });
}

TEST(DeviceResize, TwoAxesGiveTheReferencesBytes) {
  expect_resize(kF32, Mode::kLinear, {1, 2}, 12);
  expect_resize(kF16, Mode::kNearest, {2, 1}, 16);
  expect_resize(kU8, Mode::kCubic, {1, 2}, 3);
  expect_resize(kI16, Mode::kLinear, {1, 3}, 5);
}

TEST(DeviceResize, OtherAxesAndWideFiltersGiveTheReferencesBytes) {
  expect_resize(kI64, Mode::kNearest, {0, 2, 1}, 2);
  expect_resize(kI8, Mode::kLinear, {0, 1, 2}, 8);
  expect_resize(kF32, Mode::kCubic, {1, 2}, 3, 2.5);
  expect_resize(kF32, Mode::kLinear, {}, 4);
}

}  // namespace
}  // namespace twite::testing
