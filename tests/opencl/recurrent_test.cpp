// Recurrent layers against the reference.
#include "opencl/trial.h"

namespace twite::testing {
namespace {

// All but the last operand. The weights are packed if they are constant.
std::vector<Value> operands(DeviceTrial& trial, DType dtype, int64_t gates, int64_t steps,
                            int64_t width) {
  const int64_t sequences = trial.integer(2, 3);
  const Tensor weights = trial.tensor({dtype, {gates * width, width}}, -0.1, 0.1);
  return {trial.input(dtype, {steps, sequences, gates * width}),
          trial.chance(0.5) ? trial.input(weights) : trial.graph->add_constant(weights),
          trial.input(dtype, {sequences, width})};
}

TEST(DeviceRecurrent, Lstm) {
  for (const int64_t steps : {0, 1, 9}) {
    for_each_device_trial(4, [&](DeviceTrial& trial) {
      std::vector<Value> inputs = operands(trial, DType::kF32, 4, steps, 4 * trial.integer(1, 80));
      inputs.push_back(trial.input(DType::kF32, inputs[2].shape()));
      const ops::Lstm op{trial.chance(0.5), trial.chance(0.5) ? Clamp{} : Clamp{-0.5F, 0.4F}};
      const auto results = trial.graph->add(op, inputs);
      trial.graph->add_output(results[0]);
      trial.expect(results[1], "recurrent");
    });
  }
}

TEST(DeviceRecurrent, GruOfHalves) {
  for_each_device_trial(6, [](DeviceTrial& trial) {
    const int64_t width = 2 * trial.integer(1, 140) + 1;
    std::vector<Value> inputs = operands(trial, DType::kF16, 3, trial.integer(1, 9), width);
    inputs.push_back(trial.constant(DType::kF16, {3 * width}));
    trial.expect(emit(ops::Gru{trial.chance(0.5)}, inputs), "recurrent", 2e-3);
  });
}

}  // namespace
}  // namespace twite::testing
