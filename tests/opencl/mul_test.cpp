#include "twite/ops/mul.h"

#include <bit>

#include "opencl/trial.h"

namespace twite::testing {
namespace {

using enum DType;

// Numbers of every length, so that not every product saturates.
Value spread(DeviceTrial& trial, const Element& element, int64_t count) {
  const int64_t low = lowest(element.dtype()), high = highest(element.dtype());
  std::vector<int64_t> values = {low, high};
  while (std::ssize(values) < count) {
    values.push_back(trial.integer(low, high) >> trial.integer(0, std::bit_width(high + 0ULL)));
  }
  return trial.input(Tensor::from_integers({element, {count}}, values));
}

TEST(DeviceMul, IntegersAreExactInEachWidthOfArithmetic) {
  for (const DType dtype : {kU8, kI16, kI32}) {
    for_each_device_trial(60, [&](DeviceTrial& trial) {
      const double odd = trial.pick({1, 1, 3, 255, 8421505, 16777215});
      const int64_t power = trial.chance(0.7) ? trial.integer(-32, 1) : trial.integer(-95, 35);
      const ops::Mul op{
          .scale = static_cast<float>(std::ldexp(odd, static_cast<int>(power))),
          .overflow = trial.pick({Overflow::kSaturate, Overflow::kWrap}),
          .rounding = trial.pick({Rounding::kZero, Rounding::kNearestUp, Rounding::kNearestEven})};
      const int64_t count = trial.integer(500, 1000);
      const Value a = spread(trial, dtype, count), b = spread(trial, dtype, count);
      trial.expect(emit(op, {a, b}), "map");
    });
  }
}

// A result's scale of twice the operands' product puts every other quotient within an ulp of a tie.
TEST(DeviceMul, QuantizedQuotientsAreRoundedAsTheReferenceDoes) {
  for_each_device_trial(60, [](DeviceTrial& trial) {
    const double size = trial.pick({0.1, 0.1, 0.1, 1e-12, 1e12, 1e18});
    const Element left = trial.quantized(kI8, size), right = trial.quantized(kI8, size);
    const float scale = trial.pick({1.0F, 0.3F});
    const float step = trial.chance(0.1) ? 0 : left.scale() * right.scale() * scale * 2;
    const Element result(kI8, step, static_cast<int32_t>(trial.integer(-128, 127)));
    const auto operand = [&](const Element& element) {
      const double zero = element.zero_point();
      return trial.input(
          trial.tensor({element, {1001}}, std::max(zero - 25, -128.0), std::min(zero + 25, 127.0)));
    };
    const Value a = operand(left), b = operand(right);
    trial.expect(emit(ops::Mul{scale, result}, {a, b}), "map");
  });
}

TEST(DeviceMul, HalvesAreRoundedOnce) {
  for_each_device_trial(8, [](DeviceTrial& trial) {
    // Products of few bits times a scale of nearly a third lie just beside the ties of f16.
    const Value a = trial.input(trial.tensor({kF16, {2001}}, 1024, 2047));
    const Value b = trial.input(Tensor::from_reals({kF16, {1}}, {{trial.pick({9.0, -15.0})}}));
    trial.expect(emit(ops::Mul{.scale = 1.0F / 3}, {a, b}), "map", 0);
  });
}

TEST(DeviceMul, JoinsTheKernelBeforeIt) {
  DeviceTrial trial(0);
  const Value x = trial.input(kF32, {5, 12}), weights = trial.constant(kF32, {12, 8});
  const ops::Mul op{.scale = 2, .activation = {NamedActivation::Function::kSwish, 1.5F}};
  trial.expect(emit(op, {trial.input(kF32, {8}), matmul(x, weights)}), "gemm");
}

TEST(DeviceMul, ComplexNumbersBroadcast) {
  for (const DType dtype : {kF32, kF16}) {
    for_each_device_trial(3, [&](DeviceTrial& trial) {
      const int64_t rows = trial.integer(2, 9), columns = trial.integer(2, 40);
      const Value a = trial.input(dtype, {rows, 1, 2}), b = trial.input(dtype, {columns, 2});
      const ops::ComplexMul op{{NamedActivation::Function::kLeakyRelu}};
      trial.expect(emit(op, {a, b}), "map", dtype == kF16 ? 1e-3 : 1e-6);
    });
  }
}

}  // namespace
}  // namespace twite::testing
