// Steps that run several nodes: chains of convolutions in bands, and float tails in registers.
#include "cpu/trial.h"

namespace twite::testing {
namespace {

using Function = ops::Unary::Function;

Value conv(Trial& t, Value x, int64_t channels, const Window& window = {{1, 1}},
           int64_t groups = 1) {
  const bool quantized = x.element().is_quantized();
  const Padding padding = window.size[0] == 1 || t.chance(0.7)
                              ? Padding::same_upper()
                              : Padding::of({t.integer(0, 3), 1}, {t.integer(0, 3), 0});
  const Value weights =
      t.constant(quantized ? Element(DType::kI8, 0.004F, 0) : DType::kF32,
                 Shape{channels}.joined(window.size).joined({x.dim(-1) / groups}));
  return emit(
      ops::Conv{window, padding, groups, t.pick<Clamp>({{}, {}, {-1, 2}}), t.output_for(x, 0.2)},
      {x, weights, t.constant(quantized ? DType::kI32 : DType::kF32, {channels})});
}

Value depthwise(Trial& t, Value x) {
  const int64_t size = t.pick({3, 3, 5, 2, 1});
  return conv(t, x, x.dim(-1), {{size, size}, {t.pick({1, 1, 2, 3}), 1}, {t.pick({1, 1, 2}), 1}},
              x.dim(-1));
}

Value activation(Trial& t, Value x) {
  if (t.chance(0.4))
    return binary(ops::Binary::Function::kPrelu, x, t.constant(DType::kF32, {x.dim(-1)}));
  return t.chance(0.2) ? x : unary(t.pick({Function::kHardSwish, Function::kSwish}), x);
}

TEST(Chains, RunInBands) {
  for_each_trial(20, [](Trial& t) {
    const bool floats = t.large || t.chance(0.7);
    const int64_t channels = t.integer(17, 24) * (floats ? 1 : 4);
    Value x =
        t.input(floats ? DType::kF32 : t.bytes(), {1, t.integer(190, 200), t.integer(12, 14), 2});
    x = conv(t, x, channels, t.pick<Window>({{{1, 1}}, {{3, 3}}}));
    for (int64_t blocks = t.integer(1, 2); blocks > 0; --blocks) {
      x = depthwise(t, floats ? activation(t, x) : x);
      if (t.chance(0.7))
        x = conv(t, x, channels, t.pick<Window>({{{1, 1}}, {{2, 1}}, {{1, 1}, {2, 1}}}));
      if (t.chance(0.3)) x = emit(ops::MaxPool{{{3, 2}, {2, 1}}, Padding::same_lower()}, {x});
      if (t.chance(0.5)) x = x + t.input(x.element(), x.shape());
    }
    t.graph->add_output(x);
    const Tensor want = run_plain(t.graph, t.inputs).front();
    for (const Isa isa : tested_isas()) {
      setenv("TWITE_MAX_ISA", std::string(name(isa)).c_str(), 1);
      for (const int threads : {1, 2, 3}) {
        const SessionOptions options{.threads = threads, .disabled_rules = {"all"}};
        EXPECT_TRUE(matches(run(t.graph, t.inputs, options).front(), want, 1e-5)) << threads;
      }
      const Session session(Model::of(t.graph), {.threads = 1, .disabled_rules = {"all"}});
      EXPECT_THAT(session.plan().steps.front().kernel, ::testing::HasSubstr(" > "));
    }
    unsetenv("TWITE_MAX_ISA");
  });
}

TEST(Chains, AddNarrowerShortcutsWithoutPaddingThem) {
  for_each_trial(80, [](Trial& t) {
    const Value x = t.input(DType::kF32,
                            {t.integer(1, 2), t.large ? 40 : 3, t.integer(1, 9), t.integer(2, 30)});
    const bool is_depthwise = t.chance(0.2);
    const Value y = is_depthwise ? depthwise(t, x) : conv(t, x, t.channels());
    const int64_t kept = t.integer(1, y.dim(-1));
    const Value shortcut = pad(t.input(DType::kF32, y.shape().with(3, kept)), {0, 0, 0, 0},
                               {0, 0, 0, y.dim(-1) - kept});
    const ops::Binary add{ops::Binary::Function::kAdd, t.pick<Clamp>({{}, {-1, 3}})};
    t.expect(activation(t, emit(add, {y, shortcut})), is_depthwise ? "depthwise" : "gemm");
    EXPECT_EQ(Session(Model::of(t.graph), {.disabled_rules = {"all"}}).plan().steps.size(), 1);
  });
}

TEST(Chains, SkipTheZerosOfARelu) {
  for_each_trial(30, [](Trial& t) {
    const Value x =
        t.input(DType::kF32, {1, t.large ? 20 : 5, t.integer(10, 12), t.integer(48, 150)});
    const Value sparse = relu(x - t.pick({0.8, 0.8, 0.3, 9.0}));
    Value y =
        conv(t, sparse, t.integer(64, 310), t.pick<Window>({{{1, 1}}, {{1, 1}}, {{2, 1}, {1, 2}}}));
    if (t.chance(0.5)) y = y + t.input(DType::kF32, y.shape());
    t.expect(activation(t, y), "gemm");
  });
}

TEST(Chains, SkipChannelsThatNeighboursLeaveZero) {
  for_each_trial(30, [](Trial& t) {
    const int64_t rows = t.large ? 20 : t.integer(2, 6), depth = t.integer(128, 200);
    const Value x = t.input(DType::kF32, {1, rows, t.integer(10, 19), depth});
    const Value by_row = t.input(t.tensor({DType::kF32, {1, rows, 1, depth}}, -4, t.pick({-2, 4})));
    Value y = conv(t, relu(x + by_row), t.integer(32, 150), {{1, 1}});
    if (t.chance(0.5)) y = y + t.input(DType::kF32, y.shape());
    t.expect(activation(t, y), "gemm");
  });
}

TEST(Chains, FinishResizedRows) {
  for_each_trial(30, [](Trial& t) {
    const Value x = t.input(DType::kF32, {2, t.large ? 30 : 3, t.integer(1, 9), t.channels()});
    const ops::Resize resize{{ops::Resize::Axis::half_pixel(1, x.dim(1), 2 * x.dim(1)),
                              ops::Resize::Axis::half_pixel(2, x.dim(2), t.integer(1, 20))},
                             t.pick({ops::Resize::Mode::kNearest, ops::Resize::Mode::kLinear})};
    const Value y = emit(resize, {x});
    t.expect(activation(t, y + t.input(DType::kF32, y.shape())), "rows");
  });
}

}  // namespace
}  // namespace twite::testing
