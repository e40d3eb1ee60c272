#include "opencl/trial.h"

namespace twite::testing {
namespace {

using B = ops::Binary::Function;
using U = ops::Unary::Function;

TEST(DeviceElementwise, FloatFunctionsMatchTheReference) {
  for (int first = 0; first <= static_cast<int>(U::kHardSwish); ++first) {
    const auto function = static_cast<U>(first);
    if (function == U::kNot) continue;
    DeviceTrial trial(first);
    const bool wants_positive =
        function == U::kSqrt || function == U::kRsqrt || function == U::kLog;
    const double low = function == U::kAcosh ? 1.1 : wants_positive ? 0.1 : -0.95;
    const Value x = trial.input(trial.tensor({DType::kF32, {4, 33}}, low, low + 1.9));
    trial.expect(unary(function, x, 0.2F, 0.5F), "map");
  }
}

TEST(DeviceElementwise, ArithmeticMatchesTheReference) {
  for (int index = 0; index <= static_cast<int>(B::kShiftRight); ++index) {
    const auto function = static_cast<B>(index);
    DeviceTrial trial(index);
    std::vector<Value> results;
    for (const DType dtype : {DType::kF32, DType::kI8, DType::kU32, DType::kI64}) {
      if (is_float(dtype) ? function >= B::kAnd : function == B::kAtan2) continue;
      const double low = is_unsigned(dtype) ? 0 : -100, last = function >= B::kPow ? 9 : 70;
      const Value a = trial.input(trial.tensor({dtype, {61}}, function == B::kPow ? 0 : low, 100));
      const Value b = trial.input(trial.tensor({dtype, {61}}, 1, last));
      const bool may_negate = function != B::kPow && !is_unsigned(dtype);
      results.push_back(binary(function, a, may_negate && trial.chance(0.5) ? -b : b));
    }
    for (size_t i = 1; i < results.size(); ++i) trial.graph->add_output(results[i]);
    trial.expect(results[0], "map");
  }
}

TEST(DeviceElementwise, OperandsBroadcastOnBothSides) {
  for_each_device_trial(12, [](DeviceTrial& trial) {
    const Shape shape = trial.shape(static_cast<int>(trial.integer(1, 4)));
    const auto operand = [&] {
      Shape sizes = shape;
      for (int64_t& size : sizes) size = trial.chance(0.4) ? 1 : size;
      return trial.input(DType::kF32, sizes.slice(static_cast<int>(trial.integer(0, 1))));
    };
    const Value a = operand(), b = operand();
    trial.expect(relu(a - b) * operand() + trial.constant(DType::kF32, {shape.back()}), "map");
  });
}

TEST(DeviceElementwise, QuantizedOperatorsGiveTheReferencesBytes) {
  for (const B function : {B::kAdd, B::kSub, B::kMul, B::kMin, B::kMax, B::kPrelu}) {
    for_each_device_trial(20, [&](DeviceTrial& trial) {
      const Shape shape = {trial.integer(2, 40), 16 * trial.integer(1, 9)};
      const Value a = trial.input(trial.quantized(DType::kI8, 0.05), shape);
      const Value b = trial.input(trial.quantized(DType::kI16, 0.0002), {shape.back()});
      const Clamp limits = trial.chance(0.5) ? Clamp{} : Clamp::relu6();
      const Value y = emit(ops::Binary{function, limits, trial.quantized(DType::kU8, 0.1)}, {a, b});
      trial.expect(quantize(sigmoid(y), trial.quantized(DType::kI8, 0.004)), "map");
    });
  }
}

TEST(DeviceElementwise, OtherQuantizedFunctionsComeFromTables) {
  for_each_device_trial(6, [](DeviceTrial& trial) {
    const Shape shape = {trial.integer(2, 40), 16};
    const Value a = trial.input(trial.quantized(DType::kI8, 0.05), shape);
    const Value b = trial.input(trial.quantized(DType::kU8, 0.03), {16});
    const Value wide = emit(ops::Binary{B::kDiv, {}, trial.quantized(DType::kI16, 0.001)}, {a, b});
    const Value rest = emit(ops::Binary{B::kFloorMod, {}, trial.quantized(DType::kI8, 0.02)},
                            {trial.constant(b.element(), {}), wide});
    trial.graph->add_output(rest);
    trial.expect(compare(ops::Compare::Relation::kLess, rest, b), "map");
  });
}

TEST(DeviceElementwise, ConversionsMatchTheReference) {
  for (const DType to : {DType::kBool, DType::kU8, DType::kI64, DType::kF16, DType::kBF16}) {
    DeviceTrial trial(0);
    const Value x = trial.input(f32({8}, {0, -0.5, 2.5, -300.7, 70000, 1e30, -INFINITY, NAN}));
    trial.expect(cast(x, to), "map", 0);
  }
  DeviceTrial trial(1);
  const Element element(DType::kI8, {{0.01F, 0.003F, 0.02F}, {3, -7, 0}, 1});
  trial.expect(dequantize(quantize(trial.input(DType::kF32, {5, 3, 8}), element)), "map", 0);
}

TEST(DeviceElementwise, StridedCopiesTakeTails) {
  for_each_device_trial(8, [](DeviceTrial& trial) {
    const Value x = trial.input(DType::kF32, trial.shape(3));
    const Value moved = trial.chance(0.5) ? transpose(x, {1, 0, 2})
                                          : slice(x, 2, x.dim(2) - 1, (x.dim(2) + 1) / 2, -2);
    const Value flat = reshape(moved, {-1});
    const Value positive = compare(ops::Compare::Relation::kGreater, flat, scalar_like(flat, 0));
    trial.expect(select(positive, trial.input(DType::kF32, flat.shape()), scalar_like(flat, 2)),
                 "map");
  });
}

TEST(DeviceElementwise, DividingByZeroIsAnErrorThatPasses) {
  auto graph = std::make_shared<Graph>();
  const Value x = graph->add_input({DType::kI32, {2}});
  graph->add_output(scalar_like(x, INT32_MIN) / x);
  Session session(Model::of(graph), {.backend = BackendKind::kOpenCl});
  EXPECT_THAT([&] { session.run({integers(DType::kI32, {2}, {1, 0})}); },
              fails_with("divided by zero"));
  EXPECT_TRUE(matches(session.run({integers(DType::kI32, {2}, {-1, 2})})[0],
                      integers(DType::kI32, {2}, {INT32_MIN, INT32_MIN / 2})));
}

}  // namespace
}  // namespace twite::testing
