// Mul against worked examples and against exact arithmetic, on every back end.
#include <cmath>

#include "library/calls.h"

namespace twite::testing {
namespace {

using enum DType;
using enum Overflow;
using enum Rounding;
using ops::Mul;

constexpr float k255th = 1.0F / 255;
constexpr std::array kRoundings = {kZero, kNearestUp, kNearestEven};

Tensor reals(const Element& element, const Shape& shape, const std::vector<double>& values) {
  return Tensor::from_reals({element, shape}, values);
}

// Long multiplication in binary, with the point after digit kPoint.
int64_t exact(int64_t product, const Mul& op, DType dtype) {
  constexpr int kPoint = 176;
  int exponent = 0;
  const auto mantissa = static_cast<int64_t>(std::ldexp(std::frexp(op.scale, &exponent), 24));
  uint64_t whole = 0;
  bool half = false, beyond_half = false, huge = false;
  int64_t rest = std::abs(product), carry = 0;
  for (int place = kPoint + exponent - 24; rest != 0 || carry != 0; ++place) {
    carry += rest % 2 * mantissa;
    if (carry % 2 != 0) {
      beyond_half |= place < kPoint - 1;
      half |= place == kPoint - 1;
      huge |= place >= kPoint + 40;
      if (place >= kPoint && place < kPoint + 40) whole |= 1ULL << (place - kPoint);
    }
    rest /= 2;
    carry /= 2;
  }
  if (half && op.rounding == kNearestUp) whole += beyond_half || product > 0 ? 1 : 0;
  if (half && op.rounding == kNearestEven) whole += beyond_half ? 1 : whole % 2;
  const int64_t low = lowest(dtype), high = highest(dtype), span = high - low + 1;
  const int64_t value = static_cast<int64_t>(whole) * (product < 0 ? -1 : 1);
  if (op.overflow == kWrap) return ((value - low) % span + span) % span + low;
  return huge ? (product < 0 ? low : high) : std::clamp(value, low, high);
}

void expect_everywhere(const Computation& op, const Tensor& a, const Tensor& b,
                       const Tensor& want) {
  for_each_context([&](const Context& context) {
    const Tensor got = call(context, op, {a, b})[0];
    const auto bytes = got.bytes();
    if (got.type == want.type && std::equal(bytes.begin(), bytes.end(), want.bytes().begin()))
      return;
    EXPECT_TRUE(matches(got, want, 0));
  });
}

struct Example {
  Element a_type, b_type;
  double a, b;
  Mul op;
  double want;
};

void expect_examples(const std::vector<Example>& examples) {
  for (const auto& [a_type, b_type, a, b, op, want] : examples) {
    SCOPED_TRACE(formatted("{} of {} and {}", to_string(Op(op)), a, b));
    expect_everywhere(op, reals(a_type, {1}, {a}), reals(b_type, {1}, {b}),
                      reals(*op.output, {1}, {want}));
  }
}

TEST(Mul, GivesTheWorkedIntegers) {
  const Element q16(kI16, 0.25F, 0);
  expect_examples({
      {kU8, kU8, 200, 2, {1, kU8, kSaturate, kZero}, 255},
      {kU8, kU8, 200, 2, {1, kU8, kWrap, kZero}, 144},
      {kU8, kU8, 128, 1, {k255th, kU8, kSaturate, kNearestUp}, 1},
      {kU8, kU8, 128, 1, {k255th, kU8, kSaturate, kZero}, 0},
      {kU8, kU8, 255, 255, {k255th, kU8, kWrap, kNearestEven}, 255},
      {kU8, kU8, 5, 1, {0.5F, kU8, kSaturate, kNearestUp}, 3},
      {kU8, kU8, 5, 1, {0.5F, kU8, kSaturate, kNearestEven}, 2},
      {kU8, kU8, 7, 1, {0.5F, kU8, kSaturate, kNearestEven}, 4},
      {kU8, kU8, 7, 73, {0.5F, kU8, kWrap, kNearestEven}, 0},
      {kU8, kU8, 255, 255, {1, kI16, kSaturate, kZero}, 32767},
      {kU8, kU8, 255, 255, {1, kI16, kWrap, kZero}, -511},
      {kU8, kI16, 255, -300, {1, kI16, kSaturate, kZero}, -32768},
      {kI16, kU8, -300, 255, {1, kI16, kWrap, kZero}, -10964},
      {kI16, kI16, -5, 1, {0.5F, kI16, kSaturate, kZero}, -2},
      {kI16, kI16, -7, 1, {0.5F, kI16, kSaturate, kNearestUp}, -3},
      {kI16, kI16, -7, 1, {0.5F, kI16, kSaturate, kNearestEven}, -4},
      {kI16, kI16, -1, 1, {0x1p-15F, kI16, kSaturate, kZero}, 0},
      {kI16, kI16, -32768, -32768, {0x1p-15F, kI16, kSaturate, kZero}, 32767},
      {kI16, kI16, -32768, -32768, {0x1p-15F, kI16, kWrap, kZero}, -32768},
      {kI16, kI16, -255, 100, {k255th, kI16, kSaturate, kNearestUp}, -100},
      {kI16, kI16, 32767, 32766, {k255th, kI16, kWrap, kNearestUp}, 16063},
      {kI32, kI32, 100000, 100000, {1, kI32, kSaturate, kZero}, 2147483647},
      {kI32, kI32, 100000, 100000, {1, kI32, kWrap, kZero}, 1410065408},
      {kI32, kI32, -100001, 100001, {0.125F, kI32, kSaturate, kZero}, -1250025000},
      {q16, q16, -32768, 32767, {1, kI32}, -1073709056},
  });
}

TEST(Mul, GivesTheWorkedQuantizedValues) {
  const auto u8 = [](float scale, int zero) { return Element(kU8, scale, zero); };
  const auto i8 = [](float scale, int zero) { return Element(kI8, scale, zero); };
  const auto i16 = [](float scale) { return Element(kI16, scale, 0); };
  expect_examples({
      {u8(1.0F / 51, 20), u8(2.0F / 255, 10), 30, 200, {1, u8(k255th, 5)}, 80},
      {u8(0.5F, 10), u8(0.5F, 3), 15, 4, {1, u8(0.5F, 100)}, 103},
      {u8(0.5F, 10), u8(0.5F, 3), 15, 4, {1, u8(0.5F, 101)}, 104},
      {u8(0.5F, 128), u8(0.5F, 0), 0, 255, {1, u8(1, 10)}, 0},
      {i8(0.5F, -3), i8(0.5F, 0), -8, 1, {1, i8(0.5F, 0)}, -3},
      {i8(0x1p-7F, 0), i8(0x1p-7F, 0), -128, -128, {1, i8(0x1p-7F, 0)}, 127},
      {i16(0x1p-15F), i16(0x1p-14F), -12345, 23456, {0.5F, i16(0x5p-15F)}, -1767},
  });
}

TEST(Mul, GivesTheWorkedFloats) {
  using enum NamedActivation::Function;
  expect_examples({
      {kF32, kF32, 3, -5, {k255th, kF32}, -0.0588235334},
      {kF16, kF16, 300, 300, {0.25F, kF16}, 22496},
      {kF32, kF32, 3, 5, {.scale = 0.5F, .output = kF32, .activation = {kLuBoundedRelu, 6, -1}}, 6},
  });
  const Tensor a = f32({2}, {1, 2}), b = f32({2}, {3, 4});
  expect_everywhere(ops::ComplexMul{}, a, b, f32({2}, {-5, 10}));
  expect_everywhere(ops::ComplexMul{{kRelu}}, a, b, f32({2}, {0, 10}));
  expect_everywhere(ops::ComplexMul{}, f32({2, 2}, {1, 2, 0, 1}), b, f32({2, 2}, {-5, 10, -4, 3}));
}

// A column and a row of every value of a byte.
std::array<Tensor, 2> all_pairs(const Element& a, const Element& b) {
  std::vector<double> values(256);
  for (int i = 0; i < 256; ++i) values[i] = static_cast<double>(lowest(a.dtype()) + i);
  return {reals(a, {256, 1}, values), reals(b, {256}, values)};
}

// A double holds 16 bits times 24 exactly.
TEST(Mul, IsExactOnAllPairsOfBytes) {
  const auto [a, b] = all_pairs(kU8, kU8);
  const std::pair<float, DType> cases[] = {{1, kU8},    {k255th, kU8}, {0x1p-4F, kU8},
                                           {0.3F, kU8}, {0.5F, kI16},  {2.5F, kI16}};
  for (const auto& [scale, dtype] : cases) {
    for (const Rounding rounding : kRoundings) {
      std::vector<int64_t> wrapped(65536), saturated(65536);
      const int64_t max = highest(dtype), span = max - lowest(dtype) + 1;
      for (int i = 0; i < 65536; ++i) {
        const int product = (i >> 8) * (i & 255);
        const double v = product * static_cast<double>(scale);
        const auto r = static_cast<int64_t>(rounding == kZero        ? v
                                            : rounding == kNearestUp ? v + 0.5
                                                                     : std::nearbyint(v));
        saturated[i] = r > max ? max : r;
        wrapped[i] = r % span > max ? r % span - span : r % span;
      }
      for (const Overflow overflow : {kSaturate, kWrap}) {
        const Mul op{scale, dtype, overflow, rounding};
        SCOPED_TRACE(to_string(Op(op)));
        expect_everywhere(
            op, a, b,
            Tensor::from_integers({dtype, {256, 256}}, overflow == kWrap ? wrapped : saturated));
      }
    }
  }
}

TEST(Mul, FollowsItsStepsOnAllPairsOfQuantizedBytes) {
  const std::tuple<Element, Element, Element, float> cases[] = {
      {{kU8, 0.02F, 120}, {kU8, 0.05F, 7}, {kU8, 0.1F, 99}, 1},
      {{kI8, 0.5F, -3}, {kI8, 0.25F, 1}, {kI8, 4, 11}, 0.5F},
      {{kI8, 0.0173F, 20}, {kI8, 0.0411F, -128}, {kI8, 0.0377F, -1}, 0.3F}};
  for (const auto& [x, y, z, scale] : cases) {
    const auto [a, b] = all_pairs(x, y);
    const int64_t low = lowest(x.dtype());
    std::vector<int64_t> want(65536);
    for (int i = 0; i < 65536; ++i) {
      const float u = static_cast<float>(low + (i >> 8) - x.zero_point()) * x.scale();
      const float v = static_cast<float>(low + (i & 255) - y.zero_point()) * y.scale();
      const auto real = static_cast<float>(static_cast<double>(u * v) * scale);
      want[i] = std::clamp<int64_t>(std::lround(real / z.scale()) + z.zero_point(), low, low + 255);
    }
    expect_everywhere(Mul{scale, z}, a, b, Tensor::from_integers({z, {256, 256}}, want));
  }
}

// Extremes, powers of two and their small multiples, which make ties, and sizes of every order.
int64_t awkward(Random& random, DType dtype) {
  const int64_t low = lowest(dtype), high = highest(dtype);
  const int64_t power = int64_t{1} << random.integer(0, 8 * static_cast<int>(size_of(dtype)) - 1);
  return std::clamp(random.pick({low, high, random.integer(-3, 3), random.integer(-5, 5) * power,
                                 random.integer(-power, power), random.integer(low, high)}),
                    low, high);
}

TEST(Mul, IsExactOnWiderIntegers) {
  const Element q16(kI16, 0.1F, 0);
  const std::array<Element, 3> types[] = {{kI32, kI32, kI32}, {kI16, kI16, kI16}, {kU8, kI16, kI16},
                                          {kI32, kI32, kI32}, {kI16, kU8, kI16},  {q16, q16, kI32},
                                          {kI16, kI16, kI16}};
  const float scales[] = {
      1,        0.5F,   k255th, 0x1p-15F, 0x3p-32F,  0x1p-33F, 0x1.fffffep-40F, 0x1p-62F, 0x1p-63F,
      0x3p-64F, 1e-45F, 0,      3,        1234.567F, 0x3p31F,  3e38F,           0x1p-31F};
  Random random(1);
  // The three lengths have no common factor, so every type meets every scale and every policy.
  for (size_t trial = 0; trial < std::size(types) * std::size(scales) * 6; ++trial) {
    const auto& [x, y, z] = types[trial % std::size(types)];
    const Mul op{scales[trial % std::size(scales)], z, trial % 2 == 0 ? kSaturate : kWrap,
                 kRoundings.at(trial % 3)};
    SCOPED_TRACE(formatted("{} of {} and {}", to_string(Op(op)), x, y));
    const int64_t count = 131;
    std::vector<int64_t> a, b, want;
    for (int i = 0; i < count; ++i) {
      a.push_back(awkward(random, x.dtype()));
      b.push_back(awkward(random, y.dtype()));
      want.push_back(exact(a.back() * b.back(), op, z.dtype()));
    }
    const auto check = [&](const Context& context) {
      const std::vector inputs = {Tensor::from_integers({x, {count}}, a),
                                  Tensor::from_integers({y, {count}}, b)};
      ASSERT_TRUE(matches(call(context, op, inputs)[0], Tensor::from_integers({z, {count}}, want)));
    };
    if (trial % 43 == 0) {  // A device may compile a program for each.
      for_each_context(check);
    } else {
      check(context_of(BackendKind::kReference));
      check(context_of(BackendKind::kCpu));
    }
  }
}

TEST(Mul, BroadcastsBothSidesAndWorksInPlace) {
  const Mul op{.scale = 0.5F, .rounding = kNearestUp};
  expect_everywhere(op, integers(kU8, {2, 1}, {1, 200}), integers(kI16, {3}, {-3, 5, 400}),
                    integers(kI16, {2, 3}, {-1, 3, 200, -300, 500, 32767}));
  for_each_context([&](const Context& context) {
    Random random(2);
    const Tensor a = random.tensor({kI16, {5, 67}}), b = random.tensor({kI16, {67}}, -3, 3);
    const ContextBuffer row = buffer_with(context, b), data = buffer_with(context, a);
    Operator::configure(context, {op, {b.type, a.type}}).run({row, data}, {data});
    EXPECT_TRUE(matches(
        contents_of(data, a.type),
        run(context_of(BackendKind::kReference),
            Operator::configure(context_of(BackendKind::kReference), {op, {b.type, a.type}}),
            {b, a})[0]));
  });
}

TEST(Mul, RefusesWithTheReason) {
  using enum NamedActivation::Function;
  const Element q8(kU8, 0.5F, 1), q16(kI16, 0.5F, 1);
  const std::tuple<Op, Element, Element, const char*> cases[] = {
      {Mul{-1}, kF32, kF32, "not negative"},
      {Mul{NAN}, kU8, kU8, "finite"},
      {Mul{INFINITY}, kU8, kU8, "finite"},
      {Mul{}, kU8, kF32, "cannot multiply uint8 by float32"},
      {Mul{}, kI8, kI8, "cannot multiply"},
      {Mul{}, q8, kU8, "cannot multiply"},
      {Mul{}, q16, q16, "cannot multiply"},
      {Mul{1, kI32}, kI16, kI16, "into int32"},
      {Mul{1, kU8}, kU8, kI16, "into uint8"},
      {Mul{.activation = {kRelu}}, kU8, kU8, "needs a float result"},
      {Mul{.activation = {kRelu, 2}}, kF32, kF32, "relu takes no alpha"},
      {Mul{.activation = {kLuBoundedRelu, 2}}, kF32, kF32, "needs alpha"},
      {Mul{.activation = {kLuBoundedRelu, -1, 1}}, kF32, kF32, "upper bound"},
      {ops::ComplexMul{}, kF32, kF32, "last axis"},
      {ops::ComplexMul{}, kC64, kF32, "complex64 and float32"},
      {ops::ComplexMul{}, kI16, kI16, "not int16"}};
  for_each_context([&](const Context& context) {
    for (const auto& [op, a, b, reason] : cases) {
      EXPECT_THAT(Operator::validate(context, {op, {{a, {3}}, {b, {3}}}}).reason,
                  ::testing::HasSubstr(reason));
    }
  });
}

TEST(Activation, FollowsItsFormulaAloneAndFused) {
  using Formula = double (*)(double);
  const Settings both = {{"alpha", 2.0}, {"beta", -0.5}};
  const std::tuple<std::string, Settings, Formula> cases[] = {
      {"identity", {}, [](double x) { return x; }},
      {"linear", both, [](double x) { return 2 * x - 0.5; }},
      {"relu", {}, [](double x) { return std::max(x, 0.0); }},
      {"bounded_relu", {}, [](double x) { return std::clamp(x, 0.0, 6.0); }},
      {"lu_bounded_relu", both, [](double x) { return std::clamp(x, -0.5, 2.0); }},
      {"leaky_relu", {}, [](double x) { return x > 0 ? x : 0.01 * x; }},
      {"abs", {}, [](double x) { return std::abs(x); }},
      {"square", {}, [](double x) { return x * x; }},
      {"logistic", {}, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"tanh", {}, [](double x) { return std::tanh(x); }},
      {"tanh", both, [](double x) { return 2 * std::tanh(-0.5 * x); }},
      {"soft_relu", {}, [](double x) { return std::log(1 + std::exp(x)); }},
      {"elu", {}, [](double x) { return x >= 0 ? x : std::exp(x) - 1; }},
      {"hard_swish", {}, [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
      {"swish", {}, [](double x) { return x / (1 + std::exp(-x)); }},
      {"swish", {{"alpha", 2.0}}, [](double x) { return x / (1 + std::exp(-2 * x)); }},
      {"gelu", {}, [](double x) { return x * (1 + std::erf(x / std::sqrt(2.0))) / 2; }},
      {"sqrt", {}, [](double x) { return std::sqrt(x); }}};
  const Element from(kI8, 0.125F, 3), to(kI8, 0.0731F, -9);
  for (const auto& [name, numbers, formula] : cases) {
    SCOPED_TRACE(name);
    std::vector<double> x, y, stored, quantized;
    for (int i = name == "sqrt" ? 0 : -60; i <= 60; ++i) {
      y.push_back(formula(x.emplace_back(i / 8.0)));
      stored.push_back(i + 3);
      quantized.push_back(std::clamp(std::nearbyint(y.back() / to.scale()) - 9, -128.0, 127.0));
    }
    const Shape shape{std::ssize(x)};
    const auto with = [&, settings = numbers](const char* entry, Settings more) {
      more.insert(settings.begin(), settings.end());
      return named_operator(entry).with(more);
    };
    for_each_context([&, function = name](const Context& context) {
      const auto fused = with("mul", {{"activation", function}, {"scale", 0.25}});
      EXPECT_TRUE(matches(call(context, fused, {reals(kF32, shape, x), f32({}, {4})})[0],
                          reals(kF32, shape, y)));
      const auto table = with("activation", {{"function", function}, {"dtype", to}});
      EXPECT_TRUE(matches(call(context, table, {reals(from, shape, stored)})[0],
                          reals(to, shape, quantized)));
    });
    for (const DType dtype : {kF32, kF16}) {
      const auto alone = with("activation", {{"function", name}});
      EXPECT_TRUE(matches(call(context_of(BackendKind::kCpu), alone, {reals(dtype, shape, x)})[0],
                          reals(dtype, shape, y), dtype == kF16 ? 1e-3 : 1e-5));
    }
  }
}

}  // namespace
}  // namespace twite::testing
