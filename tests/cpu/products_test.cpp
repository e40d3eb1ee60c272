// Convolutions and matrix products on the CPU back end, against the reference.
#include <cmath>
#include <cstdlib>

#include "cpu/isas.h"
#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

using Function = ops::Unary::Function;

// A random sum of products: its numbers, its operands and what follows it.
class Case {
 public:
  explicit Case(int seed) : random(seed), integer_(seed % 3 != 0) {}

  Value input(const Shape& shape) {
    input_ = integer_ ? random.quantized(byte(), 0.02) : Element(DType::kF32);
    return graph->add_input({input_, shape});
  }

  // The weights and perhaps a bias, for sums of `depth` terms. Sets `output` and `clamp`.
  std::vector<Value> operands(Value x, const Shape& shape, int axis, int64_t depth, bool constant) {
    const int64_t channels = shape[axis];
    Element weights = DType::kF32;
    if (integer_) {
      const DType dtype = byte();
      const bool symmetric = random.chance(0.5);
      Quantization quantization{.axis = axis};
      for (int64_t c = random.pick<int64_t>({1, channels}); c > 0; --c) {
        quantization.scales.push_back(static_cast<float>(random.real(0.005, 0.01)));
        const int64_t zero = symmetric ? 128 : random.integer(0, 255);
        quantization.zero_points.push_back(static_cast<int32_t>(zero + lowest(dtype)));
      }
      weights = Element(dtype, quantization);
      // The tiny scale sends results far past the range of an int16.
      const double scale = random.chance(0.05) ? 1e-5 : 0.05 * std::sqrt(depth);
      output = random.chance(0.7) ? random.quantized(byte(), scale)
                                  : Element(random.pick({DType::kF32, DType::kI32}));
    }
    if (output != Element(DType::kI32)) clamp = random.pick<Clamp>({{}, Clamp::relu(), {-1, 2}});
    std::vector<Value> all = {x, operand({weights, shape}, constant)};
    const Type bias{integer_ ? DType::kI32 : DType::kF32, {channels}};
    if (random.chance(0.7)) all.push_back(operand(bias, constant || integer_));
    return all;
  }

  // Appends up to two nodes, all of which the product must absorb, and runs it every way.
  void check(Value y, const std::string& kernel = "") {
    for (int64_t i = y.dtype() == DType::kI32 ? 0 : random.integer(0, 2); i > 0; --i) y = follow(y);
    graph->add_output(y);
    SCOPED_TRACE(to_string(*graph));
    compare(random_inputs(*graph, random));
    const PlanInfo plan =
        Session(Model::of(graph), {.threads = 1, .disabled_rules = {"all"}}).plan();
    ASSERT_EQ(plan.steps.size(), 1);
    EXPECT_EQ(plan.steps[0].backend, "cpu");
    EXPECT_THAT(plan.steps[0].kernel, ::testing::StartsWith(kernel));
  }

  void compare(const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> want = run_plain(graph, inputs);
    for (const Isa isa : tested_isas()) {
      setenv("TWITE_MAX_ISA", std::string(name(isa)).c_str(), 1);
      const SessionOptions options{.threads = static_cast<int>(random.integer(1, 3)),
                                   .disabled_rules = {"all"}};
      EXPECT_TRUE(matches(run(graph, inputs, options), want, 1e-4))
          << name(isa) << " on " << options.threads;
    }
    unsetenv("TWITE_MAX_ISA");
  }

  Random random;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  std::optional<Element> output;
  Clamp clamp;

 private:
  DType byte() { return random.pick({DType::kI8, DType::kU8}); }

  Value operand(const Type& type, bool constant) {
    return constant ? graph->add_constant(random.tensor(type)) : graph->add_input(type);
  }

  Value follow(Value y) {
    using enum ops::Binary::Function;
    const bool is_float = y.dtype() == DType::kF32;
    const auto element = [&] {
      return is_float ? y.element() : random.quantized(y.dtype(), y.element().scale());
    };
    if (random.chance(0.5)) {
      const Function function =
          random.pick({Function::kClamp, Function::kLeakyRelu, Function::kHardSigmoid,
                       Function::kHardSwish, Function::kSigmoid, Function::kSwish, Function::kTanh,
                       Function::kGelu, Function::kGeluTanh});
      return unary(function, y, 0.2F, 0.5F);
    }
    const Shape shape = random.pick<Shape>({y.shape(), {y.dim(-1)}, {}});
    const Value other = operand({element(), shape}, shape.empty() || random.chance(0.5));
    ops::Binary op{is_float ? random.pick({kAdd, kMul, kPrelu}) : kAdd};
    if (op.function == kPrelu) return emit(op, {y, other});
    op.clamp = random.pick<Clamp>({{}, Clamp::relu6()});
    if (!is_float) op.output = element();
    return random.chance(0.5) ? emit(op, {y, other}) : emit(op, {other, y});
  }

  bool integer_;
  Element input_;
};

template <class Op>
void check_convolution(int seed) {
  constexpr bool kTransposed = std::is_same_v<Op, ops::TransposedConv>;
  Case c(seed);
  Random& random = c.random;
  Op op{.groups = random.pick({1, 1, 1, 2, 3})};
  const int rank = random.pick({1, 2, 2, 2, 3});
  const int64_t inputs = random.pick({2, 3, 4, 12, 19}),
                outputs = random.chance(0.25) ? random.integer(48, 56)
                                              : random.integer(1, 60 / op.groups / rank);
  Shape input = {random.pick({1, 1, 2})}, weights = {op.groups * outputs};
  Dims before, after;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = random.integer(1, rank == 3 ? 2 : 4);
    const int64_t stride = random.integer(1, kTransposed ? size : 3);
    const int64_t dilation = random.chance(0.3) ? (kTransposed ? stride + 1 : 2) : 1;
    const int64_t least = kTransposed ? 3 : (size - 1) * dilation + 1;
    input.push_back(least + random.integer(0, (kTransposed ? 6 : 18) / rank / rank));
    weights.push_back(size);
    op.window.strides.push_back(stride);
    op.window.dilations.push_back(dilation);
    before.push_back(random.integer(0, kTransposed ? 1 : 3));
    after.push_back(random.integer(0, kTransposed ? 1 : 3));
  }
  input.push_back(op.groups * inputs);
  weights.push_back(inputs);
  op.padding = random.pick({Padding::valid(), Padding::same_upper(), Padding::of(before, after)});
  const auto operands = c.operands(c.input(input), weights, 0, weights.slice(1).product(),
                                   kTransposed || random.chance(0.8));
  op.clamp = c.clamp;
  op.output = c.output;
  c.check(emit(op, operands));
}

void check_matmul(Case& c, const Shape& a, const Shape& batch, int64_t columns) {
  const bool transposed = c.random.chance(0.5);
  const Shape b = batch.joined(transposed ? Shape{columns, a.back()} : Shape{a.back(), columns});
  const auto operands =
      c.operands(c.input(a), b, b.size() - 1 - transposed, a.back(), c.random.chance(0.5));
  c.check(emit(ops::MatMul{transposed, c.clamp, c.output}, operands));
}

TEST(CpuProducts, Convolution) {
  for (int seed = 0; seed < 150 && !HasFailure(); ++seed) check_convolution<ops::Conv>(seed);
}

TEST(CpuProducts, TransposedConvolution) {
  for (int seed = 0; seed < 45 && !HasFailure(); ++seed)
    check_convolution<ops::TransposedConv>(seed);
}

TEST(CpuProducts, MatMulOnEveryTile) {
  int seed = 0;
  for (const int64_t columns : {5, 8, 16, 24, 32, 48, 53, 64, 70, 150}) {
    for (int64_t rows = 1; rows <= 9; ++rows) {
      for (int i = 0; i < 3 && !HasFailure(); ++i) {
        Case c(seed++);
        check_matmul(c, {rows, i == 2 ? 36 : c.random.integer(1, 20)}, {}, columns);
      }
    }
  }
}

TEST(CpuProducts, MatMulBroadcastsBatches) {
  for (int seed = 0; seed < 30 && !HasFailure(); ++seed) {
    Case c(seed);
    const Shape a = c.random.pick<Shape>({{}, {3}, {2, 1}, {2, 3}})
                        .joined({c.random.integer(1, 9), c.random.integer(1, 12)});
    check_matmul(c, a, c.random.pick<Shape>({{}, {1}, {3}, {2, 1}, {2, 3}}),
                 c.random.integer(1, 40));
  }
}

TEST(CpuProducts, Winograd) {
  const std::tuple<Shape, int64_t, const char*> kCases[] = {{{1, 12, 11, 16}, 24, "winograd_4x4"},
                                                            {{2, 23, 18, 19}, 13, "winograd_4x4"},
                                                            {{1, 6, 6, 48}, 70, "winograd_2x2"}};
  for (int seed = 0; seed < 9 && !HasFailure(); ++seed) {
    const auto& [input, outputs, kernel] = kCases[seed % 3];
    Case c(3 * seed);
    const auto operands = c.operands(c.input(input), {outputs, 3, 3, input.back()}, 0, 0, true);
    const Padding padding = c.random.pick({Padding::same_upper(), Padding::of({2, 0}, {0, 2})});
    c.check(emit(ops::Conv{.padding = padding, .clamp = c.clamp}, operands), kernel);
  }
}

TEST(CpuProducts, WinogradOnBytes) {
  const std::pair<Shape, int64_t> kCases[] = {{{1, 12, 12, 64}, 16}, {{2, 12, 13, 36}, 24},
                                              {{1, 23, 17, 32}, 8},  {{1, 5, 31, 68}, 32},
                                              {{1, 13, 12, 16}, 20}, {{1, 12, 14, 20}, 12}};
  for (int seed = 0; seed < 24 && !HasFailure(); ++seed) {
    const auto& [input, outputs] = kCases[seed % 6];
    Case c(3 * seed + 1);
    const auto operands =
        c.operands(c.input(input), {outputs, 3, 3, input.back()}, 0, 9 * input.back(), true);
    const Padding padding = c.random.pick({Padding::same_upper(), Padding::of({3, 0}, {0, 2})});
    c.check(emit(ops::Conv{.padding = padding, .clamp = c.clamp, .output = c.output}, operands));
  }
}

// The largest products of either sign, which a saturating instruction would cut short.
TEST(CpuProducts, ExtremeBytesAreExact) {
  for (const int32_t zero_point : {0, 128, 255}) {
    Case c(zero_point);
    const auto extremes = [&](const Type& type) {
      std::vector<int64_t> values(type.elements());
      for (int64_t& value : values) value = lowest(type.dtype()) + c.random.pick({0, 255});
      return Tensor::from_integers(type, values);
    };
    const Type input{{DType::kU8, 1, zero_point}, {7, 40}};
    const Value weights = c.graph->add_constant(extremes({DType::kI8, {64, 40}}));
    c.graph->add_output(
        emit(ops::MatMul{true, {}, DType::kI32}, {c.graph->add_input(input), weights}));
    c.compare({extremes(input)});
  }
}

// Inputs that line up with one channel's weights reach the bounds of 16-bit sums, from both sides.
TEST(CpuProducts, SumsNearSixteenBitsAreExact) {
  for (int seed = 0; seed < 40 && !HasFailure(); ++seed) {
    Case c(seed);
    Random& random = c.random;
    const int64_t rows = random.integer(6, 30), depth = random.pick({32, 48, 80}), columns = 100;
    const int32_t zero = random.pick({0, 0, 30, 128, 255});
    const int64_t size = random.pick({40, 64, 128}), level = 4096 / size;
    const double loud = random.pick({0.0, 0.1, 0.1, 1.0});
    std::vector<int64_t> w(columns * depth), x(rows * depth);
    for (int64_t i = 0; i < std::ssize(w); ++i) {
      const int64_t sign = i < depth ? 1 : i < 2 * depth ? -1 : random.pick({-1, 1});
      w[i] = std::min<int64_t>(sign * size, 127);
    }
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t sign = random.pick({-1, 1}), like = zero ? random.integer(0, columns - 1) : 0;
      const int64_t swing =
          random.chance(loud) ? random.pick<int64_t>({level, level + 1, 255}) : level - 1;
      for (int64_t k = 0; k < depth; ++k) {
        const int64_t step = w[like * depth + k] * sign < 0 ? -swing : swing;
        x[row * depth + k] = std::clamp<int64_t>(zero + step, 0, 255);
      }
    }
    const Type input{{DType::kU8, 1, zero}, {rows, depth}};
    const Value weights =
        c.graph->add_constant(Tensor::from_integers({DType::kI8, {columns, depth}}, w));
    c.graph->add_output(
        emit(ops::MatMul{true, {}, DType::kI32}, {c.graph->add_input(input), weights}));
    c.compare({Tensor::from_integers(input, x)});
  }
}

TEST(CpuProducts, SumsPastInt32DoNotWrap) {
  Case c(0);
  const Type input{{DType::kU8, 1, 0}, {1, 2}};
  const Value weights = c.graph->add_constant(integers(DType::kI8, {1, 2}, {1, 0}));
  const Value bias = c.graph->add_constant(integers(DType::kI32, {1}, {INT32_MAX - 254}));
  c.graph->add_output(
      emit(ops::MatMul{true, {}, DType::kF32}, {c.graph->add_input(input), weights, bias}));
  c.compare({integers(input.element, input.shape, {255, 0})});
}

TEST(CpuProducts, ScaledSumsPastInt32Saturate) {
  Case c(0);
  const Type input{{DType::kU8, 1, 0}, {1, 1}};
  const Value weights = c.graph->add_constant(integers({DType::kI8, 1, 0}, {2, 1}, {1, -1}));
  c.graph->add_output(emit(ops::MatMul{true, {}, Element(DType::kU8, 1e-11F, 3)},
                           {c.graph->add_input(input), weights}));
  c.compare({integers(input.element, input.shape, {255})});
}

// Large enough to be split: along a row, by rows, and by channels.
TEST(CpuProducts, BlocksAndThreads) {
  const std::pair<Shape, Shape> kShapes[] = {{{1, 1, 1300, 3}, {20, 1, 5, 3}},
                                             {{1, 37, 29, 4}, {12, 3, 3, 4}},
                                             {{2, 25, 25, 16}, {24, 1, 1, 16}},
                                             {{1, 3, 3, 40}, {130, 3, 3, 40}}};
  for (int seed = 0; seed < 12 && !HasFailure(); ++seed) {
    const auto& [input, weights] = kShapes[seed / 3];
    Case c(seed);
    const auto operands =
        c.operands(c.input(input), weights, 0, weights.slice(1).product(), c.random.chance(0.7));
    c.check(emit(ops::Conv{.padding = Padding::same_upper(), .clamp = c.clamp, .output = c.output},
                 operands));
  }
}

}  // namespace
}  // namespace twite::testing
