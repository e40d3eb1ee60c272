// Reductions, softmax and normalisation against the reference.
#include <cmath>

#include "opencl/trial.h"

namespace twite::testing {
namespace {

using enum ops::Reduce::Function;
using enum DType;

// How lines lie in memory, which is all that kernels compile in of a shape.
struct Layout {
  bool strided;
  int64_t lanes;

  // [outer, length, inner], with short and long lines, and any number of work-items for each.
  Shape shape(DeviceTrial& trial) const {
    trial.variant = static_cast<int>(trial.integer(0, 4));
    const auto size = [&](int64_t most) { return (2 * trial.integer(1, most) + 1) * lanes; };
    const int64_t longest = trial.pick({2, 12, 150});
    return strided ? Shape{trial.integer(1, 3), trial.integer(2, longest), size(20)}
                   : Shape{trial.integer(1, 70), size(longest), 1};
  }
};

constexpr Layout kRows = {false, 4}, kOddRows = {false, 1};
constexpr Layout kColumns = {true, 4}, kOddColumns = {true, 1};

// Random numbers, with `special` at a few places.
Tensor sprinkled(DeviceTrial& trial, const Shape& shape, float special) {
  Tensor tensor = trial.tensor({kF32, shape});
  for (int i = 0; i < 6; ++i) {
    tensor.as<float>()[trial.integer(0, shape.product() - 1)] = special;
  }
  return tensor;
}

TEST(DeviceReduce, MeansInEachLayout) {
  for (const Layout layout : {kRows, kOddRows, kColumns, kOddColumns}) {
    for_each_device_trial(15, [&](DeviceTrial& trial) {
      trial.expect(reduce(kMean, trial.input(kF32, layout.shape(trial)), {1}), "reduce");
    });
  }
}

TEST(DeviceReduce, FloatFunctions) {
  for_each_device_trial(5, [](DeviceTrial& trial) {
    const Shape shape = kColumns.shape(trial);
    const Value x = trial.input(sprinkled(trial, shape, NAN));
    trial.graph->add_output(reduce(kMin, x, {1}));
    trial.graph->add_output(reduce(kMax, x, {1}));
    trial.expect(reduce(kProduct, trial.input(trial.tensor({kF32, shape}, 0.9, 1.1)), {1}),
                 "reduce");
  });
}

TEST(DeviceReduce, HalvesSumInF32BeforeATail) {
  DeviceTrial trial(0);
  const Value x = trial.input(trial.tensor({kF16, {2, 7, 7, 72}}, 2000, 4000));
  trial.expect(relu(reduce(kMean, x, {1, 2}) - trial.constant(kF16, {72})), "reduce", 1e-3);
}

TEST(DeviceReduce, QuantizedOverSeparateAxes) {
  for (const ops::Reduce::Function function : {kMean, kMin}) {
    for_each_device_trial(6, [&](DeviceTrial& trial) {
      const Shape shape = {trial.integer(6, 40), 3, trial.integer(1, 5), 4 * trial.integer(1, 9)};
      const Value x = trial.input(trial.quantized(kU8, 0.05), shape);
      trial.expect(reduce(function, x, {0, 2}, true, trial.quantized(kI8, 0.04)), "reduce");
    });
  }
}

TEST(DeviceReduce, IntegersWrapAndBoolsDoNot) {
  DeviceTrial trial(0);
  const auto add = [&](ops::Reduce::Function function, const Tensor& x) {
    trial.graph->add_output(reduce(function, trial.input(x), {1}));
  };
  add(kSum, trial.tensor({kI8, {9, 301}}));
  add(kProduct, trial.tensor({kI64, {9, 11}}));
  add(kMean, trial.tensor({kI32, {9, 301}}, INT32_MIN, 0));
  add(kMin, integers(kU64, {2, 3}, {-1, -2, -3, -1, 5, 7}));
  const Value flags = trial.input(integers(kBool, {3, 3}, {1, 1, 1, 1, 0, 1, 0, 0, 0}));
  trial.expect(reduce(kMin, flags, {1}), "reduce");
}

TEST(DeviceReduce, EmptyAxesGiveTheIdentity) {
  DeviceTrial trial(0);
  const Value x = trial.input(kF32, {3, 2, 0, 4});
  trial.graph->add_output(reduce(kMean, x, {0, 2}));
  trial.graph->add_output(reduce(kProduct, trial.input(kF32, {3, 4}), {}));
  trial.expect(reduce(kMax, x, {2}), "reduce");
}

TEST(DeviceReduce, MillionsOfElementsStayAccurate) {
  DeviceTrial trial(0);
  const Value x = trial.input(trial.tensor({kF32, {1500, 1001, 3}}, 100, 101));
  trial.expect(reduce(kSum, x, {0, 1}), "reduce, reduce", 1e-6);
}

TEST(DeviceArgReduce, TiesAndNan) {
  for_each_device_trial(12, [](DeviceTrial& trial) {
    const Value x = trial.input(sprinkled(trial, kRows.shape(trial), trial.pick({NAN, 2.0F})));
    const Value few = trial.input(trial.tensor({kI8, kColumns.shape(trial)}, -3, 3));
    trial.graph->add_output(emit(ops::ArgReduce{1, true, trial.chance(0.5)}, {x}));
    trial.expect(emit(ops::ArgReduce{1, false, trial.chance(0.5), kI32}, {few}), "arg_reduce");
  });
}

TEST(DeviceSoftmax, Floats) {
  for (const Layout layout : {kRows, kOddColumns}) {
    for_each_device_trial(12, [&](DeviceTrial& trial) {
      const Shape shape = layout.shape(trial);
      const Tensor x = trial.chance(0.5)
                           ? sprinkled(trial, shape, trial.pick({NAN, INFINITY, -INFINITY}))
                           : trial.tensor({kF32, shape}, 10000, trial.pick({10003, 20000}));
      const ops::Softmax op{1, trial.pick({1.0F, 0.3F, -2.0F}), trial.chance(0.5)};
      trial.expect(emit(op, {trial.input(x)}), "softmax");
    });
  }
}

TEST(DeviceSoftmax, LongLinesStayAccurate) {
  DeviceTrial trial(0);
  const Value x = trial.input(trial.tensor({kF32, {2, 150000}}, -8, 8));
  trial.expect(emit(ops::Softmax{1}, {x}), "softmax");
}

TEST(DeviceSoftmax, QuantizedGivesTheReferencesBytes) {
  for (const auto& [layout, dtype] : {std::pair(kOddRows, kU8), std::pair(kColumns, kI16)}) {
    for_each_device_trial(8, [&](DeviceTrial& trial) {
      const double scale = dtype == kU8 ? 0.05 : 0.0002;
      const Value x = trial.input(trial.quantized(dtype, scale), layout.shape(trial));
      trial.expect(emit(ops::Softmax{1, 0.7F, false, trial.quantized(dtype, scale / 50)}, {x}),
                   "softmax");
    });
  }
}

TEST(DeviceNormalize, LayersWithATail) {
  for_each_device_trial(12, [](DeviceTrial& trial) {
    const Shape shape = kRows.shape(trial).with(0, trial.integer(2, 70));
    const Value x = trial.input(trial.tensor({kF32, shape}, 20, 22));
    const Value scale = trial.constant(kF32, {shape[1]}), shift = trial.constant(kF32, {shape[1]});
    const Value y = emit(ops::Normalize{1, 3, 1e-5F}, {x, scale, shift});
    trial.expect(y + trial.input(kF32, shape), "normalize");
  });
}

TEST(DeviceNormalize, RootMeanSquaresOfHalves) {
  for_each_device_trial(6, [](DeviceTrial& trial) {
    const Value x = trial.input(kBF16, kOddRows.shape(trial));
    trial.expect(emit(ops::Normalize{1, 2, 1e-3F, false}, {x}), "normalize", 1e-2);
  });
}

TEST(DeviceNormalize, InstancesWholeAndInParts) {
  for (const int64_t side : {9, 131}) {
    for_each_device_trial(3, [&](DeviceTrial& trial) {
      const int64_t channels = 4 * trial.integer(1, 3);
      const Value x = trial.input(trial.tensor({kF32, {2, side, side + 2, channels}}, 20, 22));
      const Value y = emit(ops::Normalize{1, 3, 1e-5F}, {x, trial.constant(kF32, {channels})});
      trial.expect(y, side > 100 ? "moments, normalize" : "normalize");
    });
  }
}

}  // namespace
}  // namespace twite::testing
