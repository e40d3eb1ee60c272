#include <algorithm>

#include "opencl/trial.h"

namespace twite::testing {
namespace {

using Combine = ops::Scatter::Combine;
using Mode = ops::Pad::Mode;

// Every pattern of bits, NaNs included, read as `dtype`.
Value any_bits(DeviceTrial& trial, DType dtype, const Shape& shape) {
  const Tensor tensor(Type{dtype, shape});
  for (std::byte& byte : tensor.bytes()) byte = static_cast<std::byte>(trial.integer(0, 255));
  return trial.input(tensor);
}

void expect_bits(DeviceTrial& trial, Value result, const std::string& kernel) {
  trial.expect(bitcast(result, DType::kU8), kernel);
}

Value indices(DeviceTrial& trial, DType dtype, const Shape& shape, int64_t size) {
  std::vector<int64_t> values(shape.product());
  for (int64_t& value : values) value = trial.integer(-size, size - 1);
  return trial.input(Tensor::from_integers({dtype, shape}, values));
}

TEST(DeviceMovement, ConcatenationsKeepEveryBit) {
  struct Case {
    DType dtype;
    int64_t unit;
    int parts;
  };
  for (const Case& c : {Case{DType::kF16, 8, 2}, {DType::kI8, 1, 14}, {DType::kF64, 2, 3}}) {
    for_each_device_trial(8, [&](DeviceTrial& trial) {
      const int64_t rows = trial.integer(2, 40), inner = trial.pick({1, 3});
      const auto part = [&](int64_t size) { return any_bits(trial, c.dtype, {rows, size, inner}); };
      std::vector<Value> parts = {part(c.unit), part(0)};
      for (int i = 1; i < c.parts; ++i) parts.push_back(part(c.unit * trial.integer(1, 9)));
      expect_bits(trial, emit(ops::Concat{1}, parts), "concat");
    });
  }
}

TEST(DeviceMovement, ConcatenationsTakeConstantsAndTails) {
  for_each_device_trial(6, [](DeviceTrial& trial) {
    const int64_t rows = trial.integer(2, 300);
    const Value x = trial.input(DType::kF32, {rows, 4 * trial.integer(1, 20)});
    const Value y = concat({x, trial.constant(DType::kF32, {rows, 8}), x}, 1);
    trial.expect(relu(y + trial.constant(DType::kF32, {y.dim(1)})), "concat");
  });
}

TEST(DeviceMovement, PaddingOfEveryModeMatchesTheReference) {
  for_each_device_trial(40, [](DeviceTrial& trial) {
    const Mode mode =
        trial.pick({Mode::kConstant, Mode::kEdge, Mode::kReflect, Mode::kSymmetric, Mode::kWrap});
    const bool pads_channels = trial.chance(0.5);
    const int64_t channels = pads_channels ? 2 * trial.integer(0, 9) + 1 : 8 * trial.integer(1, 3);
    const Value x =
        any_bits(trial, DType::kBF16, {2, trial.integer(1, 5), trial.integer(1, 9), channels});
    const auto amounts = [&](int64_t least) {
      return Dims{0, trial.integer(least, 12), trial.integer(least, 3),
                  pads_channels ? trial.integer(least, 5) : 0};
    };
    const Dims before = amounts(1), after = amounts(0);
    const Value fill = mode == Mode::kConstant ? any_bits(trial, DType::kBF16, {}) : Value();
    expect_bits(trial, pad(x, before, after, mode, fill), "pad");
  });
}

TEST(DeviceMovement, PaddingFillsWithTheZeroPoint) {
  for_each_device_trial(6, [](DeviceTrial& trial) {
    const Shape shape = {trial.integer(2, 50), 16 * trial.integer(0, 2)};
    const Value x = trial.input(trial.quantized(DType::kI8, 0.1), shape);
    trial.expect(dequantize(pad(x, {0, 16}, {0, 32})), "pad", 0);
  });
}

TEST(DeviceMovement, GathersKeepEveryBit) {
  for_each_device_trial(30, [](DeviceTrial& trial) {
    const auto axis = static_cast<int>(trial.integer(0, 3));
    const auto batch_dims = static_cast<int>(trial.integer(0, axis));
    const Shape shape = {trial.integer(1, 4), trial.integer(1, 9), 3, trial.pick({5, 8, 40})};
    const Value x = any_bits(trial, DType::kF16, shape);
    const Value at =
        indices(trial, trial.pick({DType::kI32, DType::kI64}),
                shape.slice(0, batch_dims).joined({2, trial.integer(1, 7)}), shape[axis]);
    expect_bits(trial, emit(ops::Gather{axis, batch_dims}, {x, at}), "gather");
  });
}

TEST(DeviceMovement, ScattersApplyRepeatedIndicesInOrder) {
  for (const auto& [combine, dtype] : {std::pair{Combine::kReplace, DType::kF32},
                                       {Combine::kAdd, DType::kF32},
                                       {Combine::kMul, DType::kI8},
                                       {Combine::kMin, DType::kI64},
                                       {Combine::kMax, DType::kF16}}) {
    for_each_device_trial(6, [&](DeviceTrial& trial) {
      const int64_t size = trial.integer(1, 9), rows = trial.integer(0, 200);
      const Shape shape = {size, size + 2, 16 * trial.integer(1, 3)};
      const auto depth = static_cast<int>(trial.integer(0, 2));
      const Value x = trial.input(dtype, shape),
                  at = indices(trial, DType::kI64, {rows, depth}, size);
      const Value updates = trial.input(dtype, Shape{rows}.joined(shape.slice(depth)));
      trial.expect(emit(ops::Scatter{combine}, {x, at, updates}), "scatter", 0);
    });
  }
}

TEST(DeviceMovement, IndicesOutOfRangeAreErrors) {
  for (const bool scatters : {false, true}) {
    auto graph = std::make_shared<Graph>();
    const Value x = graph->add_input({DType::kF32, {3}}),
                at = graph->add_input({DType::kI64, {3, 1}});
    graph->add_output(scatters ? emit(ops::Scatter{}, {x, at, x}) : emit(ops::Gather{}, {x, at}));
    Session session(Model::of(graph), {.backend = BackendKind::kOpenCl});
    const auto run = [&](int64_t index) {
      session.run({f32({3}, {1, 2, 3}), integers(DType::kI64, {3, 1}, {0, index, 2})});
    };
    for (const int64_t index : {int64_t{3}, int64_t{-4}, int64_t{1} << 32, INT64_MIN}) {
      EXPECT_THAT([&] { run(index); },
                  fails_with(formatted("index {} is out of range for an axis of 3", index)));
      EXPECT_NO_THROW(run(-3));
    }
  }
}

TEST(DeviceMovement, BytesAreReadAsWiderTypes) {
  DeviceTrial trial(0);
  trial.expect(bitcast(any_bits(trial, DType::kU8, {33, 2, 4}), DType::kI32), "map");
}

TEST(DeviceMovement, TransposesKeepEveryBit) {
  for (const Dims& order : {Dims{0, 2, 3, 1}, Dims{3, 2, 0, 1}}) {
    for_each_device_trial(8, [&](DeviceTrial& trial) {
      const Shape shape = {trial.integer(2, 3), trial.integer(16, 70), 3, trial.integer(16, 70)};
      expect_bits(trial, transpose(any_bits(trial, DType::kF16, shape), order), "transpose");
    });
  }
}

TEST(DeviceMovement, TransposesTakeTails) {
  for (const int variant : {0, 1}) {
    for_each_device_trial(4, [&](DeviceTrial& trial) {
      trial.variant = variant;
      const Value x =
          trial.input(DType::kF32, {2, 4 * trial.integer(4, 30), trial.integer(16, 99)});
      const Value y = transpose(x, {0, 2, 1});
      trial.expect(y * trial.constant(DType::kF32, {y.dim(2)}), variant == 0 ? "transpose" : "map");
    });
  }
}

}  // namespace
}  // namespace twite::testing
