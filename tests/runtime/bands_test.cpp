#include "runtime/bands.h"

#include <atomic>
#include <thread>

#include "base/cores.h"
#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

constexpr int64_t kRows = 1024, kRow = 256;

// Adds each row's first number to its neighbours', after telling `begin` how many rows it will do.
AssignedStep sum_of_three(Value input, const std::function<void(int64_t)>& begin) {
  const auto run = [begin](const KernelArgs& args, const RowRange& rows) {
    begin(rows.last - rows.first);
    for (int64_t y = rows.first; y < rows.last; ++y) {
      float sum = 0;
      for (int64_t i = std::max<int64_t>(y - 1, 0); i < std::min(y + 2, kRows); ++i) {
        sum += args.input<float>(0)[i * kRow];
      }
      args.output<float>()[y * kRow] = sum;
    }
  };
  AssignedStep step;
  step.inputs = {input};
  step.outputs = {unary(ops::Unary::Function::kSwish, input)};
  step.rows = {run, {.input = kRows, .output = kRows, .size = 3, .before = 1, .after = 1}};
  return step;
}

TEST(Bands, OthersTakeOverTheRowsOfAThreadThatIsStuck) {
  if (allowed_processors().size() < 2) GTEST_SKIP() << "there is only one processor";
  std::vector<float> input(kRows * kRow);
  for (int64_t y = 0; y < kRows; ++y) input[y * kRow] = static_cast<float>(y);
  ThreadPool pool(2);
  for (const bool caller_sticks : {false, true}) {
    std::atomic<int64_t> by_stuck = 0, by_other = 0;
    const auto hold_up = [&, caller = std::this_thread::get_id()](int64_t rows) {
      const bool sticks = (std::this_thread::get_id() == caller) == caller_sticks;
      (sticks ? by_stuck : by_other) += rows;
      while (sticks ? by_other < kRows * 3 / 4 : by_stuck == 0) std::this_thread::yield();
    };
    Graph graph;
    const Value image = graph.add_input({DType::kF32, {1, kRows, kRow, 1}});
    std::vector steps = {sum_of_three(image, [](int64_t /*rows*/) {})};
    steps.push_back(sum_of_three(steps[0].outputs[0], hold_up));
    steps = join_bands(steps, pool.size());
    ASSERT_EQ(steps.size(), 1U);

    std::vector<float> output(input.size());
    const Buffer scratch(steps[0].scratch_bytes);
    const void* const from = input.data();
    void* const to = output.data();
    steps[0].run({&from, &to, scratch.data(), pool});
    EXPECT_EQ(by_stuck + by_other, kRows);
    for (int64_t y = 2; y < kRows - 2; ++y) ASSERT_EQ(output[y * kRow], 9 * y);
  }
}

}  // namespace
}  // namespace twite::testing
