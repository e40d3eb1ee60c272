// Depthwise convolution, pooling, reductions and resizing on the CPU back end.
#include <cmath>

#include "cpu/trial.h"

namespace twite::testing {
namespace {

// Every window has a tap inside an input of at least its extent.
Padding any_padding(Trial& t, const Window& window) {
  Padding padding = Padding::of({}, {});
  for (const int64_t size : window.size) {
    padding.before.push_back(t.integer(0, size - 1));
    padding.after.push_back(t.integer(0, size - 1));
  }
  return t.pick({padding, Padding::valid(), Padding::same_upper(), Padding::same_lower()});
}

Window any_window(Trial& t) {
  Window window;
  for (int64_t axis = t.pick({1, 2, 2}); axis > 0; --axis) {
    window.size.push_back(t.pick({1, 2, 2, 4, 7}));
    window.strides.push_back(t.integer(1, 3));
    window.dilations.push_back(t.pick({1, 1, 2}));
  }
  return window;
}

Shape input_under(Trial& t, const Window& window, int64_t channels) {
  Shape shape = {t.pick({1, 1, 2})};
  for (int axis = 0; axis < window.size.size(); ++axis) {
    const int64_t extent = (window.size[axis] - 1) * window.dilations[axis] + 1;
    shape.push_back(extent + (t.large ? 20 : t.integer(0, axis + 1 == window.size.size() ? 9 : 3)));
  }
  return shape.joined({channels});
}

Element depthwise_weights(Trial& t, int64_t channels) {
  const DType dtype = t.pick({DType::kI8, DType::kU8});
  const bool symmetric = t.chance(0.6);
  Quantization quantization;
  for (int64_t c = t.pick<int64_t>({1, channels}); c > 0; --c) {
    quantization.scales.push_back(static_cast<float>(t.real(0.005, 0.01)));
    quantization.zero_points.push_back(
        static_cast<int32_t>((symmetric ? 128 : t.integer(0, 255)) + lowest(dtype)));
  }
  return {dtype, quantization};
}

Value depthwise(Trial& t, Value x, const Window& window, const Padding& padding,
                int64_t multiplier) {
  const bool quantized = x.element().is_quantized();
  const int64_t channels = x.dim(-1) * multiplier;
  const Element weights = quantized ? depthwise_weights(t, channels) : DType::kF32;
  std::vector<Value> operands = {
      x, t.constant(weights, Shape{channels}.joined(window.size).joined({1}))};
  if (t.chance(0.8))
    operands.push_back(t.constant(quantized ? DType::kI32 : DType::kF32, {channels}));
  const Clamp clamp = t.pick<Clamp>({{}, Clamp::relu(), {-1, 2}});
  return emit(ops::Conv{window, padding, x.dim(-1), clamp, t.output_for(x, 0.2)}, operands);
}

TEST(Depthwise, SlidingWindows) {
  for_each_trial(120, [](Trial& t) {
    const int64_t size = t.pick({3, 3, 5}), stride = t.integer(1, 2);
    const Window window{{size, size},
                        {t.pick({stride, stride, 3 - stride}), stride},
                        {t.pick({1, 1, 2}), t.pick({1, 1, 3})}};
    const bool small = t.chance(0.2);  // Than the window.
    const int64_t channels = std::max<int64_t>(t.channels(), 8);
    const Value x = t.input(t.chance(0.3) ? DType::kF32 : t.bytes(),
                            small ? Shape{1, t.integer(1, 3), t.integer(1, 3), channels}
                                  : input_under(t, window, channels));
    Value y = depthwise(t, x, window, small ? Padding::same_upper() : any_padding(t, window), 1);
    if (t.chance(0.3))
      y = unary(ops::Unary::Function::kHardSwish, y + t.input(y.element(), y.shape()));
    t.expect(y, formatted("{}x{} stride {}", size, size, stride));
  });
}

// As in models that quantize a whole filter at once: most weights are near the zero point.
TEST(Depthwise, NineBitWeightsUseQuadsWhereTheyFit) {
  for_each_trial(36, [](Trial& t) {
    const int64_t size = t.pick({3, 3, 5}), stride = t.integer(1, 2),
                  channels = t.pick({16, 40, 136, 208});
    const DType dtype = t.pick({DType::kU8, DType::kU8, DType::kI8});
    const int64_t zero = t.pick({1, 50, 127, 129, 200, 255}), farthest = zero < 128 ? 255 : 0;
    Tensor weights = t.tensor(
        {{dtype, 0.005F, static_cast<int32_t>(zero + lowest(dtype))}, {channels, size, size, 1}},
        std::max<int64_t>(zero - 128, 0) + lowest(dtype),
        std::min<int64_t>(zero + 127, 255) + lowest(dtype));
    const auto spoil = [&](int64_t channel, int64_t row) {
      static_cast<uint8_t*>(weights.data)[(channel * size + row) * size + t.integer(0, size - 1)] =
          static_cast<uint8_t>(farthest + lowest(dtype));
    };
    for (int64_t c = 0; c < channels; c += t.integer(1, 3)) spoil(c, size / 2);
    const bool mixes = channels > 128 && t.chance(0.5);
    if (mixes) spoil(t.integer(0, channels - 1), t.pick<int64_t>({0, size - 1}));
    const Value x = t.input(t.bytes(), {1, t.integer(1, 5), t.integer(1, 6), channels});
    const ops::Conv conv{{{size, size}, {stride, stride}},
                         Padding::same_upper(),
                         channels,
                         {},
                         t.output_for(x, 0.2)};
    t.expect(emit(conv, {x, t.graph->add_constant(weights)}), "depthwise");
    const bool is_arm = supports(Isa::kDotprod);
    if (!is_arm && !supports(Isa::kAvxVnni) && !supports(Isa::kAvx512Vnni)) return;
    const char* others = !mixes ? "" : is_arm ? "and widened " : "and pairs ";
    EXPECT_THAT(Session(Model::of(t.graph)).plan().steps.back().kernel,
                ::testing::HasSubstr(formatted("quads {}{}x", others, size)));
  });
}

TEST(Depthwise, AnyWindowAndMultiplier) {
  for_each_trial(60, [](Trial& t) {
    const Window window = any_window(t);
    const Value x = t.input(t.floats_or_bytes(), input_under(t, window, t.integer(2, 20)));
    t.expect(depthwise(t, x, window, any_padding(t, window), t.pick({1, 1, 2, 3})), "any window");
  });
}

TEST(Pool, MaxAndAverage) {
  for_each_trial(80, [](Trial& t) {
    const Window window = any_window(t);
    const Value x =
        t.input(t.floats_or_bytes(), input_under(t, window, t.chance(0.1) ? 1 : t.channels()));
    const Padding padding = any_padding(t, window);
    const auto divisor = static_cast<ops::AveragePool::Divisor>(t.integer(0, 1));
    t.expect(t.chance(0.5) ? emit(ops::MaxPool{window, padding}, {x})
                           : emit(ops::AveragePool{window, padding, divisor, t.output_for(x)}, {x}),
             "fold");
  });
}

TEST(Reduce, AnyAxes) {
  using enum ops::Reduce::Function;
  for_each_trial(100, [](Trial& t) {
    const Value x = t.input(t.floats_or_bytes(), t.shape(4));
    Dims axes = {t.integer(0, 3)};
    while (t.chance(0.5) && axes.size() < 4) axes.push_back(t.integer(0, 3));
    const auto function = t.pick({kSum, kMean, kMin, kMax});
    const bool sums = function == kSum || function == kMean;
    t.expect(reduce(function, x, axes, true,
                    sums ? t.output_for(x, function == kSum ? 1 : 0.05) : std::nullopt),
             "fold");
  });
}

TEST(Reduce, LongSumsStayAccurate) {
  for (const int64_t channels : {1, 2}) {
    Trial t(0);
    const Value x = t.input(f32({1 << 20, channels}, {0.1}));
    t.expect(reduce(ops::Reduce::Function::kSum, x, {0}), "fold", 1e-6);
  }
}

TEST(Reduce, PassesOnNanAndInfinity) {
  using enum ops::Reduce::Function;
  for_each_trial(30, [](Trial& t) {
    const Value x = t.input(DType::kF32, {40, 300});
    for (int i = 0; i < 9; ++i)
      t.inputs[0].as<float>()[t.integer(0, 11999)] = t.pick({NAN, INFINITY, -INFINITY});
    t.expect(reduce(t.pick({kSum, kMin, kMax}), x, {t.integer(0, 1)}), "fold");
  });
}

TEST(ArgReduce, TiesAndNan) {
  for_each_trial(100, [](Trial& t) {
    const Value x = t.input(t.floats_or_bytes(), t.shape(3));
    if (x.dtype() == DType::kF32) {
      for (float& value : t.inputs[0].as<float>())
        value = t.chance(0.01) ? NAN : std::round(4 * value);
    }
    const ops::ArgReduce op{t.pick({0, 1, 2, 2}), t.chance(0.5), t.chance(0.5),
                            t.pick({DType::kI32, DType::kI64})};
    t.expect(emit(op, {x}), "arg reduce");
  });
}

TEST(Softmax, AnyAxis) {
  for_each_trial(100, [](Trial& t) {
    const Value x = t.input(t.floats_or_bytes(), t.shape(3));
    ops::Softmax op{2, t.pick({1.0F, 0.5F, 200.0F})};
    if (x.dtype() == DType::kF32) {
      op.axis = t.pick({0, 1, 2, 2});
      op.log = t.chance(0.3);
      if (!op.log && x.dim(op.axis) > 1) t.inputs[0].as<float>()[0] = -INFINITY;
    } else {
      op.output =
          t.pick({Element(DType::kI8, 1.0F / 256, -128), Element(DType::kU8, 1.0F / 256, 0)});
    }
    t.expect(emit(op, {x}), "softmax");
  });
}

TEST(Resize, AnyModeAndAxes) {
  using Resize = ops::Resize;
  for_each_trial(100, [](Trial& t) {
    const int64_t side = t.large ? 30 : 7;
    const Value x = t.input(t.chance(0.2) ? Element(DType::kI16, 1e-3F, 0) : t.floats_or_bytes(),
                            {t.integer(1, 2), t.integer(1, side), t.integer(1, side),
                             t.pick<int64_t>({1, t.channels()})});
    Resize op{.mode = static_cast<Resize::Mode>(t.integer(0, 2)),
              .rounding = static_cast<Resize::Rounding>(t.integer(0, 3)),
              .exclude_outside = t.chance(0.3)};
    const auto line_up =
        t.pick({Resize::Axis::asymmetric, Resize::Axis::half_pixel, Resize::Axis::align_corners});
    for (const int64_t axis : t.pick<Dims>({{1, 2}, {2, 1}, {2, 3}, {1, 3}, {1}, {3}})) {
      const int64_t input = x.dim(axis),
                    size = t.pick({input, t.integer(1, 2 * input + 3), 2 * input});
      op.axes.push_back(line_up(static_cast<int>(axis), input, size));
      if (t.chance(0.2)) op.axes.back().stretch = t.real(1, 3);
    }
    t.expect(emit(op, {x}), " rows");
  });
}

}  // namespace
}  // namespace twite::testing
