// What the CPU back end does across the nodes of quantized networks, against the reference.
#include "backends/cpu/signedness.h"
#include "cpu/trial.h"

namespace twite::testing {
namespace {

using Resize = ops::Resize;

TEST(Quantized, ArgReduceOfAnEnlargement) {
  for_each_trial(60, [](Trial& t) {
    const Value x = t.input(t.bytes(), {t.integer(1, 2), t.integer(1, 4), t.integer(1, 4),
                                        t.pick<int64_t>({1, 2, 5, 21})});
    if (t.chance(0.6)) {  // Close scores, where rounding and ties decide.
      const int64_t least = lowest(x.dtype()) + t.pick({0, 126, 251});
      std::vector<int64_t> scores(x.type().elements());
      for (int64_t& score : scores) score = least + t.integer(0, 4);
      t.inputs[0] = Tensor::from_integers(x.type(), scores);
    }
    const auto line_up =
        t.pick({Resize::Axis::asymmetric, Resize::Axis::half_pixel, Resize::Axis::align_corners});
    const auto axis = [&](int index, int64_t most) {
      return line_up(index, x.dim(index), t.integer(3 * x.dim(index), most));
    };
    const Value large = emit(Resize{{axis(1, t.large ? 70 : 14), axis(2, 70)}}, {x});
    const ops::ArgReduce op{3, t.chance(0.5), t.chance(0.5), t.pick({DType::kI32, DType::kI64})};
    t.expect(emit(op, {large}), "arg of blends");
  });
}

TEST(Quantized, ProductsOfInt16) {
  for_each_trial(60, [](Trial& t) {
    const bool depthwise = t.chance(0.4), dense = !depthwise && t.chance(0.3);
    const int64_t inputs = depthwise ? 1 + t.channels() : t.integer(1, 12);
    const int64_t outputs = depthwise ? inputs : t.channels(), size = t.integer(1, 3);
    const Shape shape = dense ? Shape{t.integer(1, 5), inputs}
                              : Shape{1, t.integer(3, 6), t.integer(3, t.large ? 40 : 10), inputs};
    const Shape taps =
        dense ? Shape{outputs, inputs} : Shape{outputs, size, size, depthwise ? 1 : inputs};
    std::vector<int64_t> biases(outputs);
    for (int64_t& bias : biases) bias = t.integer(-9'000'000, 9'000'000);
    const std::vector<Value> operands = {
        t.input({DType::kI16, 0.001F, 0}, shape), t.constant(t.bytes(0.01), taps),
        t.graph->add_constant(Tensor::from_integers({DType::kI64, {outputs}}, biases))};
    const Element output(DType::kI16, t.pick({0.001F, 0.01F}), 0);
    const Clamp clamp = t.pick<Clamp>({{}, Clamp::relu()});
    const ops::Conv conv{.window = {.strides = {t.integer(1, 2), t.integer(1, 2)}},
                         .padding = t.pick({Padding::valid(), Padding::same_upper()}),
                         .groups = depthwise ? inputs : 1,
                         .clamp = clamp,
                         .output = output};
    t.expect(dense ? emit(ops::MatMul{true, clamp, output}, operands) : emit(conv, operands),
             depthwise ? "depthwise" : "gemm_i16");
  });
}

TEST(Quantized, InnerValuesChangeSignEitherWay) {
  const Element as_signed(DType::kI8, 0.05F, -3), as_unsigned(DType::kU8, 0.05F, 125);
  for (const auto& [from, to] : {std::pair(as_signed, as_unsigned), {as_unsigned, as_signed}}) {
    Trial t(1);
    const Value x = t.input(from, {8});
    const ops::Binary add{ops::Binary::Function::kAdd, {}, from};
    t.graph->add_output(emit(add, {emit(add, {x, x}), x}));
    cpu::store_activations_as(to.dtype(), *t.graph);
    const Value result = t.graph->outputs()[0];
    EXPECT_EQ(result.element(), from);
    EXPECT_EQ(result.producer()->operand(0).element(), to);
  }
}

// Inner values take the sign that the instruction set multiplies, except around those that cannot:
// inputs, outputs and linear resizes.
TEST(Quantized, ChainsKeepTheirBytes) {
  for_each_trial(60, [](Trial& t) {
    const Shape shape = {1, 4, 4, t.pick({3, 8, 20})};
    const DType dtype = t.pick({DType::kI8, DType::kU8});
    const auto element = [&] {
      return t.chance(0.3) ? Element(dtype, 0.05F, static_cast<int32_t>(lowest(dtype)))
                           : t.quantized(dtype, 0.05);
    };
    std::vector<Value> values = {t.input(element(), shape)};
    for (int i = 0; i < 7; ++i) {
      const Value x = values.back(), y = values[t.integer(0, i)];
      const auto convolve = [&](int64_t groups) {
        const Shape sizes = {shape[3], 3, 3, shape[3] / groups};
        return emit(
            ops::Conv{.padding = Padding::same_upper(), .groups = groups, .output = element()},
            {x, t.constant({DType::kI8, 0.002F, 0}, sizes)});
      };
      const auto resize = [&](Resize::Mode mode) {
        return emit(Resize{{{.axis = 1, .size = 4, .offset = 1, .divisor = 2}}, mode}, {x});
      };
      const std::function<Value()> layers[] = {
          [&] { return convolve(1); },
          [&] { return convolve(shape[3]); },
          [&] { return resize(Resize::Mode::kLinear); },
          [&] { return resize(Resize::Mode::kNearest); },
          [&] { return emit(ops::Transpose{{0, 2, 1, 3}}, {x}); },
          [&] { return emit(ops::Lookup{}, {x, t.constant(element(), {256})}); },
          [&] { return emit(ops::Binary{ops::Binary::Function::kAdd, {}, element()}, {x, y}); },
          [&] { return emit(ops::Binary{ops::Binary::Function::kMul}, {y, x}); },
          [&] {
            const Value both = emit(ops::Concat{1}, {x, quantize(y, x.element())});
            return emit(ops::Slice{{0, 2, 0, 0}, shape, {1, 1, 1, 1}}, {both});
          }};
      values.push_back(layers[t.integer(0, std::ssize(layers) - 1)]());
    }
    t.expect(t.chance(0.5) ? values.back() : dequantize(values.back()), "");
  });
}

}  // namespace
}  // namespace twite::testing
