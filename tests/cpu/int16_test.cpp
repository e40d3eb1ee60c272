// The light layers of int16 networks on the CPU back end.
#include <cmath>

#include "cpu/trial.h"

namespace twite::testing {
namespace {

Element int16(Trial& t, double scale = 1e-3) {
  return {DType::kI16, static_cast<float>(scale * t.real(0.5, 2)), 0};
}

TEST(Int16, Conversions) {
  for_each_trial(30, [](Trial& t) {
    const bool from_floats = t.chance(0.4);
    const Value x = t.input(from_floats ? DType::kF32 : int16(t), t.shape(2));
    if (from_floats) t.inputs[0].as<float>()[0] = t.pick({NAN, INFINITY, -INFINITY});
    t.expect(from_floats || t.chance(0.5) ? quantize(x, int16(t, from_floats ? 3e-5 : 1e-3))
                                          : dequantize(x),
             "quantize", 0);
  });
}

TEST(Int16, FunctionsByTable) {
  using enum ops::Unary::Function;
  for_each_trial(3, [](Trial& t) {
    const ops::Unary op{t.pick({kTanh, kSigmoid, kLeakyRelu}), 0.1F, 0, int16(t, 1e-4)};
    t.expect(emit(op, {t.input(int16(t), t.shape(2))}), "lookup");
  });
}

TEST(Int16, Arithmetic) {
  using enum ops::Binary::Function;
  for_each_trial(60, [](Trial& t) {
    const Shape shape = t.shape(3);
    Value a = t.input(int16(t), shape);
    Value b = t.input(int16(t), t.chance(0.5) ? shape : shape.with(t.pick({0, 1, 2}), 1));
    if (t.chance(0.5)) std::swap(a, b);
    const auto function = t.pick({kAdd, kSub, kMul, kMin, kMax, kPrelu});
    const ops::Binary op{function, t.pick<Clamp>({{}, {}, {-5, 20}}),
                         int16(t, function == kMul ? 2e-2 : 1e-3)};
    t.expect(emit(op, {a, b}), "int16");
  });
}

TEST(Int16, PoolsAndReductions) {
  using enum ops::Reduce::Function;
  for_each_trial(60, [](Trial& t) {
    const Value x = t.input(int16(t), {2, 5, t.integer(3, 40), t.chance(0.2) ? 1 : t.channels()});
    const Window window{{2, 3}};
    const Dims axes = t.pick<Dims>({{1, 2}, {3}, {0, 2}});
    const Value results[] = {
        emit(ops::MaxPool{window, Padding::same_upper()}, {x}),
        emit(ops::AveragePool{window, Padding::same_upper(), {}, int16(t)}, {x}),
        reduce(t.pick({kSum, kMean}), x, axes, true, int16(t)),
        reduce(t.pick({kMin, kMax}), x, axes)};
    t.expect(results[t.integer(0, 3)], "fold int16");
  });
}

}  // namespace
}  // namespace twite::testing
