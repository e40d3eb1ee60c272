// Loads a model of any format, then runs it on the CPU.
#include <future>
#include <thread>

#include "fuzz/fuzz.h"
#include "twite/verify.h"

void twite::fuzz::try_input(std::span<const std::byte> bytes) {
  constexpr int64_t kMostWork = 20'000'000;  // A valid model may take any time.
  Session session(load_model(bytes, {.memory_limit = kMemoryLimit}),
                  {.threads = 1, .memory_limit = kMemoryLimit});
  std::vector<Tensor> inputs;
  std::vector<Shape> shapes;
  size_t input_bytes = 0;
  for (const TensorInfo& input : session.inputs()) {
    const Type type = input.example_type();
    if ((input_bytes += type.bytes()) > kMemoryLimit) return;
    inputs.push_back(seeded_tensor(type, inputs.size()));
    shapes.push_back(type.shape);
  }
  int64_t work = 0;
  for (const StepInfo& step : session.plan(shapes).steps) {
    if (step.multiply_adds > kMostWork - work) return;
    work += step.multiply_adds;
  }

  std::promise<void> finished;
  const std::jthread watch([&, done = finished.get_future()] {
    while (done.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout) {
      session.cancel();
    }
  });
  const std::promise<void> ends_the_watch = std::move(finished);
  for (const ConstView& output :
       session.run(std::vector<ConstView>(inputs.begin(), inputs.end()))) {
    Tensor::copy_of(output);  // So that the sanitizer checks its bounds.
  }
}
