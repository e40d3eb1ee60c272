// Element-wise functions and data movement on the CPU back end.
#include <cmath>
#include <limits>

#include "cpu/trial.h"

namespace twite::testing {
namespace {

// Special values, then magnitudes from the subnormal to the huge, then the usual range.
Tensor hard_floats(Random& random) {
  using Limits = std::numeric_limits<float>;
  std::vector<double> values = {
      0,        0.5,          1,      1.5,    2.5,           88.7,
      88.8,     0x1p23 - 0.5, 0x1p31, 0x1p63, Limits::max(), Limits::denorm_min(),
      INFINITY, NAN};
  for (int exponent = -140; exponent < 127; exponent += 3)
    values.push_back(std::ldexp(random.real(1, 2), exponent));
  for (int i = 0; i < 600; ++i)
    values.push_back(random.real(0, i % 3 == 0 ? 90 : i % 3 == 1 ? 6 : 1.5));
  for (size_t i = values.size(); i-- > 1;) values.push_back(-values[i]);
  return Tensor::from_reals({DType::kF32, {std::ssize(values)}}, values);
}

// Each element on its own scale, down to `floor`.
Trial::Check each_within(const Tensor& input, double relative, double floor) {
  return [=](const Tensor& got, const Tensor& want) {
    const std::vector<double> x = to_reals(input), a = to_reals(got), b = to_reals(want);
    for (size_t i = 0; i < a.size(); ++i) {
      if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
      ASSERT_TRUE(std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= relative * std::abs(b[i]) + floor)
          << x[i] << " gives " << a[i] << " and not " << b[i];
    }
  };
}

TEST(Unary, FloatsOverTheirWholeRange) {
  using enum ops::Unary::Function;
  for (const auto function :
       {kAbs,         kNeg,       kSign,  kClamp, kFloor,    kCeil, kRound,
        kReciprocal,  kSqrt,      kRsqrt, kExp,   kLog,      kErf,  kTanh,
        kSigmoid,     kSoftplus,  kSwish, kGelu,  kGeluTanh, kElu,  kLeakyRelu,
        kHardSigmoid, kHardSwish, kSin,   kCos}) {
    // Near their zeros, these are only as good as a difference of numbers near one.
    const bool cancels = function == kGelu || function == kGeluTanh || function == kHardSigmoid ||
                         function == kHardSwish;
    Trial t(0);
    const Value x = t.input(hard_floats(t));
    t.expect(unary(function, x, 0.25F, 0.5F), "f32",
             each_within(t.inputs[0], 1e-6, cancels ? 1e-6 : 1e-35));
  }
}

TEST(Unary, BytesByTable) {
  using enum ops::Unary::Function;
  for_each_trial(20, [](Trial& t) {
    const Value x = t.input(t.bytes(), t.shape(2));
    t.expect(t.chance(0.5)
                 ? emit(ops::Lookup{}, {x, t.constant(t.bytes(), {256})})
                 : emit(ops::Unary{t.pick({kTanh, kSin, kHardSwish}), 0, 0, t.bytes(0.01)}, {x}),
             "lookup");
  });
}

TEST(Convert, Quantization) {
  for_each_trial(40, [](Trial& t) {
    const Value x = t.input(t.floats_or_bytes(), t.shape(2));
    const bool from_floats = x.dtype() == DType::kF32;
    t.expect(from_floats || t.chance(0.6) ? quantize(x, t.bytes(from_floats ? 0.005 : 0.05))
                                          : dequantize(x),
             "quantize", 0);
  });
  Trial special(0), flipped(1);
  special.expect(quantize(special.input(hard_floats(special)), {DType::kI8, 1, 3}), "quantize");
  flipped.expect(quantize(flipped.input({DType::kU8, 0.1F, 127}, {333}), {DType::kI8, 0.1F, -1}),
                 "requantize");
}

TEST(Convert, Casts) {
  using enum DType;
  for (const DType from : {kF32, kU8, kI8, kI32, kI64}) {
    for (const DType to : {kF32, kU8, kI8, kI32, kI64}) {
      Trial t(0);
      const Value x = from == kF32 ? t.input(hard_floats(t)) : t.input(from, {77});
      if (from != to) t.expect(cast(x, to), "cast", 0);
    }
  }
}

Shape partly_broadcast(Trial& t, Shape shape) {
  const double ones = t.pick({0.0, 0.0, 0.5, 1.0});
  for (int64_t& size : shape) size = t.chance(ones) ? 1 : size;
  return shape;
}

TEST(Binary, BroadcastsOnBothSides) {
  using enum ops::Binary::Function;
  for_each_trial(150, [](Trial& t) {
    const Shape shape = t.shape(static_cast<int>(t.integer(1, 5)));
    const bool floats = t.chance(0.5);
    const auto operand = [&] {
      const Shape own = partly_broadcast(t, shape);
      const Value x = t.input(floats ? DType::kF32 : t.bytes(), own);
      return t.chance(0.5) ? -x : x;  // Unlike an input, this may be overwritten.
    };
    const Value a = operand(), b = operand();
    const auto function = t.pick({kAdd, kSub, kMul, kMin, kMax, kPrelu, floats ? kDiv : kAdd});
    const ops::Binary op{function, t.pick<Clamp>({{}, {}, {-0.5, 3}}),
                         t.output_for(a, function == kMul ? 0.3 : 0.08)};
    const Value y = emit(op, {a, b});
    t.expect(t.chance(0.5) ? -y : y, "");
  });
}

TEST(Binary, ShortRepeatedRows) {
  for_each_trial(20, [](Trial& t) {
    const Element element = t.floats_or_bytes();
    const int64_t channels = t.pick({2, 3, 21});
    const Value many = t.input(element, {2, t.integer(256, 700), channels}),
                few = t.input(element, {t.integer(1, 2), 1, channels});
    t.expect(t.chance(0.5) ? many - few : few - many, "sub");
  });
}

TEST(Binary, MinAndMaxPassNanOn) {
  for (const auto function : {minimum, maximum}) {
    Trial t(0);
    t.expect(function(t.input(f32({4}, {NAN, 1, 2, -INFINITY})),
                      t.input(f32({4}, {1, NAN, INFINITY, 0}))),
             "f32");
  }
}

TEST(Binary, PowerOverItsWholeRange) {
  for (const double exponent : {0.3, -1.7, 3.0, 0.0, double{INFINITY}}) {
    Trial t(0);
    const Value x = t.input(hard_floats(t));
    t.expect(binary(ops::Binary::Function::kPow, x, scalar_like(x, exponent)), "pow",
             each_within(t.inputs[0], 4e-6, 1e-35));
  }
}

TEST(Choice, IntegersAndSelect) {
  using enum ops::Binary::Function;
  for_each_trial(60, [](Trial& t) {
    const Shape shape = t.shape(static_cast<int>(t.integer(1, 4)));
    const DType dtype = t.pick({DType::kI32, DType::kI64});
    const auto operand = [&] { return t.input(dtype, partly_broadcast(t, shape)); };
    const auto relation = [&] { return static_cast<ops::Compare::Relation>(t.integer(0, 5)); };
    const Value a = operand(),
                b = binary(t.pick({kAdd, kSub, kMul, kMin, kMax}), operand(), operand());
    const Value mask =
        binary(t.pick({kAnd, kOr}), compare(relation(), a, b), compare(relation(), a, a));
    t.expect(select(mask, b, operand()), "", 0);
  });
}

TEST(Choice, IntegerDivision) {
  using enum ops::Binary::Function;
  for (const DType dtype : {DType::kI32, DType::kI64}) {
    const int64_t least = dtype == DType::kI32 ? INT32_MIN : INT64_MIN, most = -(least + 1);
    for (const auto function : {kDiv, kFloorDiv, kMod, kFloorMod}) {
      Trial t(0);
      const Value a = t.input(integers(dtype, {9, 1}, {least, -7, -6, -1, 0, 1, 6, 7, most}));
      const Value b = t.input(integers(dtype, {8}, {least, -7, -3, -1, 1, 2, 3, most}));
      t.expect(binary(function, a, b), "integer arithmetic", 0);
      t.inputs[1] = integers(dtype, {8}, {1, 1, 1, 1, 1, 1, 1, 0});
      EXPECT_THAT([&] { run(t.graph, t.inputs); }, fails_with("divided by zero"));
    }
  }
}

TEST(Choice, CompareAndMaskedFill) {
  for_each_trial(150, [](Trial& t) {
    const Shape shape = t.shape(static_cast<int>(t.integer(1, 5)));
    const auto operand = [&] { return t.input(DType::kF32, partly_broadcast(t, shape)); };
    // Square roots of rounded numbers give both ties and NaN.
    const auto side = [&] { return sqrt(unary(ops::Unary::Function::kRound, operand())); };
    const auto relation = static_cast<ops::Compare::Relation>(t.integer(0, 5));
    const Value a = side(), b = side(), x = operand(), fill = t.input(DType::kF32, {1});
    const Value mask = compare(relation, a, b);
    t.expect(t.chance(0.5) ? select(mask, fill, x) : select(mask, x, fill), "masked fill", 0);
  });
}

Value anything(Trial& t, const Shape& shape) {
  return t.input(t.pick<Element>({t.bytes(), DType::kI16, DType::kF32, DType::kF32, DType::kI64}),
                 shape);
}

TEST(Movement, Transpose) {
  for_each_trial(200, [](Trial& t) {
    const int rank = static_cast<int>(t.integer(2, 5));
    Dims order = Dims::range(0, rank);
    while (order == Dims::range(0, rank) || t.chance(0.5))
      std::swap(order[t.integer(0, rank - 1)], order[t.integer(0, rank - 1)]);
    t.expect(emit(ops::Transpose{order}, {anything(t, t.shape(rank))}), "copy", 0);
  });
}

TEST(Movement, SliceAndBroadcast) {
  for_each_trial(100, [](Trial& t) {
    const Shape shape = t.shape(3);
    ops::Slice op = ops::Slice::whole(shape);
    Shape narrow = shape;
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (t.chance(0.5)) continue;
      narrow[axis] = 1;
      const int64_t step = op.steps[axis] = t.pick({1, 2, 2, 3, -1}),
                    skipped = t.integer(0, shape[axis] / 2);
      op.starts[axis] = step > 0 ? skipped : shape[axis] - 1 - skipped;
      op.sizes[axis] = (shape[axis] - 1 - skipped) / std::abs(step) + 1;
    }
    t.expect(t.chance(0.7) ? emit(op, {anything(t, shape)})
                           : emit(ops::Broadcast{shape}, {anything(t, narrow)}),
             "copy", 0);
  });
}

TEST(Movement, ConcatAndGather) {
  for_each_trial(60, [](Trial& t) {
    const Value x = anything(t, t.shape(3));
    const int axis = static_cast<int>(t.integer(0, 2));
    if (t.chance(0.5)) {
      const Value other = t.input(x.element(), x.shape().with(axis, t.integer(0, 5)));
      return t.expect(emit(ops::Concat{axis}, {other, x, other}), "copy", 0);
    }
    const Tensor indices =
        t.tensor({DType::kI32, t.pick<Shape>({{}, {2, 3}})}, -x.dim(axis), x.dim(axis) - 1);
    t.expect(emit(ops::Gather{axis}, {x, t.graph->add_constant(indices)}), "gather", 0);
  });
}

TEST(Movement, ShufflesStraightFromTheParts) {
  for_each_trial(40, [](Trial& t) {
    const Element element = t.floats_or_bytes();
    const int64_t ways = t.integer(2, 3), pixels = t.large ? 900 : t.integer(2, 9);
    const int64_t odd = t.chance(0.2);  // Then the parts do not each start a round.
    const Value a = t.input(element, {pixels, ways * t.channels() + odd});
    const Value b = t.input(element, {pixels, ways * t.channels() - odd});
    const Value dealt = reshape(concat({a, b}, 1), {pixels, -1, ways});
    t.expect(slice(dealt, 2, t.integer(0, ways - 1), 1), "copy");
    const PlanInfo plan = Session(Model::of(t.graph), {.disabled_rules = {"all"}}).plan();
    EXPECT_EQ(plan.steps.size(), 1 + odd);
  });
}

TEST(Movement, Pad) {
  for_each_trial(80, [](Trial& t) {
    const Value x = anything(t, t.shape(3));
    ops::Pad op{.mode = static_cast<ops::Pad::Mode>(t.pick({0, 0, 1, 2, 3, 4}))};
    for (const int64_t size : x.shape()) {
      const int64_t most = t.chance(0.3) ? 0 : std::min<int64_t>(size - 1, 20);
      op.before.push_back(t.integer(0, most));
      op.after.push_back(t.integer(0, most));
    }
    const bool filled = op.mode == ops::Pad::Mode::kConstant && t.chance(0.5);
    t.expect(emit(op, {x, filled ? t.input(x.element(), {}) : Value()}), "copy", 0);
  });
}

}  // namespace
}  // namespace twite::testing
