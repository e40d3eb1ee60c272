// Attention against the reference.
#include <cmath>

#include "opencl/trial.h"

namespace twite::testing {
namespace {

// Queries, keys and values in the layouts of `op`, and the shape of their scores.
std::pair<std::vector<Value>, Shape> operands(DeviceTrial& trial, const ops::Attention& op,
                                              DType dtype, int64_t depth, int64_t width) {
  const Shape scores = {trial.integer(1, 2), trial.integer(1, 3), trial.integer(1, 70),
                        trial.integer(1, 150)};
  const Shape keys = scores.with(2, scores[3]);
  return {{trial.input(dtype, scores.with(3, depth).picked(op.query_order())),
           trial.input(dtype, keys.with(3, depth).picked(op.key_order())),
           trial.input(dtype, keys.with(3, width).picked(op.key_order()))},
          scores};
}

ops::Attention any_attention(DeviceTrial& trial) {
  return {trial.pick({0.2F, -1.0F}), trial.chance(0.5), trial.chance(0.5), trial.chance(0.5),
          trial.chance(0.5)};
}

TEST(DeviceAttention, MasksInEachLayoutAndVariant) {
  for_each_device_trial(24, [](DeviceTrial& trial) {
    trial.variant = static_cast<int>(trial.integer(0, 2));
    const ops::Attention op = any_attention(trial);
    auto [inputs, shape] =
        operands(trial, op, DType::kF32, 4 * trial.integer(1, 20), 4 * trial.integer(1, 8));
    for (int64_t& size : shape) size = trial.chance(0.3) ? 1 : size;

    // Hiding nearly all keys leaves whole tiles, and some queries, with none.
    Tensor bias = trial.tensor({DType::kF32, shape});
    const double hidden = trial.pick({0.0, 0.3, 0.98});
    for (float& x : bias.as<float>()) {
      if (trial.chance(0.5)) x = 0;
      if (trial.chance(hidden)) x = -INFINITY;
    }
    inputs.push_back(trial.input(bias));
    trial.expect(emit(op, inputs), "attention");
  });
}

TEST(DeviceAttention, OddAndWideHeads) {
  for_each_device_trial(3, [](DeviceTrial& trial) {
    const ops::Attention op = any_attention(trial);
    const int64_t depth = 2 * trial.integer(0, 40) + 1, width = trial.integer(97, 300);
    trial.expect(emit(op, operands(trial, op, DType::kF32, depth, width).first), "attention");
  });
}

TEST(DeviceAttention, HalvesWithATail) {
  DeviceTrial trial(0);
  const ops::Attention op = any_attention(trial);
  const Value y = emit(op, operands(trial, op, DType::kF16, 64, 64).first);
  trial.expect(y * trial.constant(DType::kF16, {64}), "attention", 2e-3);
}

}  // namespace
}  // namespace twite::testing
