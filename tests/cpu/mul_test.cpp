// Mul and ComplexMul on each instruction set, against the reference.
#include "twite/ops/mul.h"

#include <cmath>
#include <numeric>

#include "cpu/trial.h"

namespace twite::testing {
namespace {

using enum DType;

// Two shapes that broadcast, with rows both shorter and longer than those that are gathered.
std::array<Shape, 2> shapes(Trial& t) {
  const Shape full{t.integer(1, 3), t.integer(1, t.large ? 150 : 9),
                   t.pick<int64_t>({1, 3, t.integer(1, 70), t.integer(100, 700)})};
  std::array result = {full, full};
  for (int axis = 0; axis < 3; ++axis) {
    if (t.chance(0.3)) result.at(t.integer(0, 1))[axis] = 1;
  }
  return result;
}

float any_scale(Trial& t) {
  const int exponent = static_cast<int>(t.integer(-1, t.pick({16, 66})));
  return t.pick(
      {1.0F, 1.0F / 255, std::ldexp(1.0F, -exponent), std::ldexp(3.0F, -exponent),
       static_cast<float>(std::ldexp(t.real(1, 2), t.chance(0.8) ? -exponent : exponent))});
}

NamedActivation any_activation(Trial& t) {
  using enum NamedActivation::Function;
  const auto function = static_cast<NamedActivation::Function>(t.integer(0, 14));
  if (function == kLuBoundedRelu || function == kLinear) return {function, 0.5F, -0.25F};
  return {function};
}

Value over_its_range(Trial& t, const Element& element, const Shape& shape) {
  const double part = t.pick({1.0, 1.0, 1.0 / 16, 1.0 / 128});
  return t.input(t.tensor({element, shape}, part * static_cast<double>(lowest(element.dtype())),
                          part * static_cast<double>(highest(element.dtype()))));
}

TEST(Mul, GivesTheReferencesIntegers) {
  for_each_trial(400, [](Trial& t) {
    const Element q16(kI16, 0.5F, 0);
    const auto [x, y, z] = t.pick<std::array<Element, 3>>({{kU8, kU8, kU8},
                                                           {kU8, kU8, kI16},
                                                           {kU8, kI16, kI16},
                                                           {kI16, kU8, kI16},
                                                           {kI16, kI16, kI16},
                                                           {kI32, kI32, kI32},
                                                           {q16, q16, kI32}});
    const auto [a, b] = shapes(t);
    const ops::Mul op{any_scale(t), z, static_cast<Overflow>(t.integer(0, 1)),
                      static_cast<Rounding>(t.integer(0, 2))};
    t.expect(emit(op, {over_its_range(t, x, a), over_its_range(t, y, b)}), "mul");
  });
}

TEST(Mul, GivesTheReferencesQuantizedValues) {
  for_each_trial(100, [](Trial& t) {
    const DType dtype = t.pick({kU8, kI8, kI16});
    const bool makes_ties = t.chance(0.5);
    const auto element = [&](double scale) {
      const Element near = t.quantized(dtype, scale);
      return Element(dtype, makes_ties ? static_cast<float>(scale) : near.scale(),
                     dtype == kI16 ? 0 : near.zero_point());
    };
    const auto [a, b] = shapes(t);
    const ops::Mul op{t.pick({1.0F, 0.5F, 0.3F}), element(dtype == kI16 ? 16 : 0.125)};
    t.expect(
        emit(op, {over_its_range(t, element(0.125), a), over_its_range(t, element(0.0625), b)}),
        "mul");
  });
}

// From this size on, one factor may stand for all the scales.
TEST(Mul, GivesTheReferencesValuesForAllPairsOfQuantizedBytes) {
  for_each_trial(12, [](Trial& t) {
    const DType dtype = t.pick({kU8, kI8});
    std::vector<int64_t> bytes(256);
    std::iota(bytes.begin(), bytes.end(), lowest(dtype));
    const auto input = [&](const Shape& shape) {
      return t.input(Tensor::from_integers({t.quantized(dtype, 0.03), shape}, bytes));
    };
    t.expect(emit(ops::Mul{0.7F, t.quantized(dtype, 0.1)}, {input({256, 1}), input({256})}), "mul");
  });
}

TEST(Mul, RoundsFloatsAsTheReferenceDoes) {
  for_each_trial(80, [](Trial& t) {
    const DType dtype = t.pick({kF16, kF32});
    const auto [a, b] = shapes(t);
    const double size = t.pick({1e-3, 1.0, 400.0});
    const auto input = [&](const Shape& s) { return t.input(t.tensor({dtype, s}, -size, size)); };
    t.expect(emit(ops::Mul{t.pick({1.0F, 1.0F / 255, 0.3F, 1.0F / 3})}, {input(a), input(b)}),
             "mul", [](const Tensor& got, const Tensor& want) {
               const auto bytes = got.bytes();
               EXPECT_TRUE(std::equal(bytes.begin(), bytes.end(), want.bytes().begin()));
             });
  });
}

TEST(Mul, ActivatesRealAndComplexProducts) {
  for_each_trial(120, [](Trial& t) {
    const DType dtype = t.pick({kF16, kF32});
    const auto [a, b] = shapes(t);
    const auto pairs = [&](const Shape& s) { return t.input(dtype, {s[0], s[1], s[2], 2}); };
    const Value y = t.chance(0.5) ? emit(ops::ComplexMul{any_activation(t)}, {pairs(a), pairs(b)})
                                  : emit(ops::Mul{.scale = 7, .activation = any_activation(t)},
                                         {t.input(dtype, a), t.input(dtype, b)});
    t.expect(y, "mul", dtype == kF16 ? 2e-3 : 1e-5);
  });
}

TEST(Mul, TakesComplex64) {
  for_each_trial(20, [](Trial& t) {
    const auto [a, b] = shapes(t);
    const auto numbers = [&](const Shape& s) {
      Tensor parts = t.tensor({kF32, {s.product(), 2}});
      parts.type = {kC64, s};
      return t.input(parts);
    };
    t.expect(emit(ops::ComplexMul{}, {numbers(a), numbers(b)}), "complex_mul",
             [](Tensor got, Tensor want) {
               got.type = want.type = {kF32, {want.type.elements(), 2}};
               EXPECT_TRUE(matches(got, want));
             });
  });
}

// Each row starts at another place in a cache line.
TEST(Mul, StreamsLargeResults) {
  for_each_trial(1, [](Trial& t) {
    const Value a = t.input(kI32, {1030, 1}), b = t.input(kI32, {2051});
    t.expect(emit(ops::Mul{0.75F}, {a, b}), "mul", [](const Tensor& got, const Tensor& want) {
      const auto numbers = got.as<int32_t>();
      EXPECT_TRUE(std::equal(numbers.begin(), numbers.end(), want.as<int32_t>().begin()));
    });
  });
}

}  // namespace
}  // namespace twite::testing
