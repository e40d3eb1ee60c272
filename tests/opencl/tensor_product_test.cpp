#include "backends/opencl/tensor_tiling.h"
#include "opencl/features.h"
#include "opencl/trial.h"

namespace twite::testing {
namespace {

constexpr double kHalfTolerance = 2e-3;

class DeviceTensorCores : public ::testing::Test {
  const FeatureSetting setting_ = with_tensor_cores();
};

Value convolution(DeviceTrial& trial, int64_t channels, int64_t columns, int64_t groups = 1) {
  const Value x = trial.input(DType::kF16, {2, trial.integer(7, 12), 11, channels * groups});
  const Value weights =
      trial.constant(DType::kF16, {columns * groups, 3, trial.integer(2, 3), channels});
  const ops::Conv op = {
      .window = {.strides = {trial.integer(1, 2), 1}, .dilations = {1, trial.integer(1, 2)}},
      .padding = Padding::same_upper(),
      .groups = groups,
      .clamp = {-2, 6}};
  return emit(op, {x, weights, trial.constant(DType::kF16, {columns * groups})});
}

TEST_F(DeviceTensorCores, EveryTilingMatchesTheReference) {
  // The variants are ranked by shape, so all trials must have one.
  for (int variant = 0, count = 1; variant < count; ++variant) {
    DeviceTrial trial(1);
    const Value y = convolution(trial, 40, 136);
    const opencl::Product product(*y.producer());
    count = static_cast<int>(
        rank_tensor_tilings(product, opencl::choose_device(""), device_features()).size());
    trial.variant = variant;
    trial.expect(y + trial.input(DType::kF16, y.shape()), "tensor gemm", kHalfTolerance);
  }
}

TEST_F(DeviceTensorCores, ChannelsAndColumnsNeedNotBeAligned) {
  for_each_device_trial(6, [](DeviceTrial& trial) {
    const int64_t channels = trial.pick({1, 3, 6, 20, 24}), columns = trial.integer(2, 70);
    trial.variant = static_cast<int>(trial.integer(0, 30));
    trial.expect(convolution(trial, channels, columns, channels == 1 ? 1 : trial.integer(1, 3)),
                 "tensor gemm", kHalfTolerance);
  });
}

TEST_F(DeviceTensorCores, MatrixProductsMatchTheReference) {
  for_each_device_trial(6, [](DeviceTrial& trial) {
    const int64_t depth = 8 * trial.integer(1, 150), columns = 4 * trial.integer(1, 20);
    const ops::MatMul op = {.transpose_b = trial.chance(0.5)};
    const Value a = trial.input(DType::kF16, {3, trial.integer(1, 40), depth});
    const int64_t sets = trial.pick({1, 3});
    const Value b = trial.constant(
        DType::kF16, op.transpose_b ? Shape{sets, columns, depth} : Shape{sets, depth, columns});
    trial.variant = static_cast<int>(trial.integer(0, 30));
    trial.expect(emit(op, {a, b}), "tensor gemm", kHalfTolerance);
  });
}

TEST_F(DeviceTensorCores, BytesAreTheReferences) {
  for_each_device_trial(6, [](DeviceTrial& trial) {
    const int64_t channels = trial.pick({3, 24, 48, 48}), columns = trial.pick({10, 72});
    const Element weights = trial.chance(0.5) ? trial.bytes(0.001) : Element(DType::kI8, 0.001F, 0);
    const ops::Conv op = {.padding = Padding::same_upper(), .output = trial.bytes()};
    trial.variant = static_cast<int>(trial.integer(0, 30));
    trial.expect(emit(op, {trial.input(trial.bytes(), {1, trial.integer(3, 9), 7, channels}),
                           trial.constant(weights, {columns, 3, 3, channels}),
                           trial.constant(DType::kI32, {columns})}),
                 "tensor gemm", 0);
  });
}

}  // namespace
}  // namespace twite::testing
