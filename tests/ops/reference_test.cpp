// Values worked out from the operators' definitions. The Python tests compare with other runtimes.
#include <cmath>
#include <functional>

#include "support/testing.h"
#include "twite/ops.h"

namespace twite::testing {
namespace {

using ::testing::ElementsAre;
using Function = ops::Binary::Function;

Tensor apply_op(const Op& op, const std::vector<Tensor>& inputs) {
  return compute(op, std::vector<ConstView>(inputs.begin(), inputs.end())).at(0);
}

TEST(QuantizedRules, TiesRoundToEvenAndResultsSaturate) {
  const Tensor x = integers({DType::kI8, 1, 0}, {1, 6, 1}, {1, 3, 5, -1, -3, 127});
  const Tensor w = integers({DType::kI8, 0.5F, 1}, {1, 1, 1}, {2});
  EXPECT_THAT(to_integers(apply_op(ops::Conv{.output = Element(DType::kI8, 1, 100)}, {x, w})),
              ElementsAre(100, 102, 102, 100, 98, 127));
}

TEST(QuantizedRules, ClampIsInRealUnitsAndPaddingIsRealZero) {
  const Element element(DType::kU8, 0.5F, 10);
  const Tensor x = integers(element, {1, 3, 1}, {14, 30, 0});  // 2, 10, -5
  const Tensor w = integers({DType::kU8, 1, 128}, {1, 2, 1}, {129, 129});
  const ops::Conv conv{.padding = Padding::of({1}, {1}), .clamp = Clamp::relu6()};
  EXPECT_THAT(to_reals(apply_op(conv, {x, w})), ElementsAre(2, 6, 5, 0));
}

TEST(QuantizedRules, SumsOfProductsAreExact) {
  const Tensor a = integers(DType::kU8, {1, 300}, {255});
  const Tensor b = integers(DType::kI8, {300, 1}, {-127});
  EXPECT_THAT(to_integers(apply_op(ops::MatMul{.output = DType::kI32}, {a, b})),
              ElementsAre(-255 * 127 * 300));
}

TEST(QuantizedRules, SoftmaxIsWithinHalfAStepOfTheRealOne) {
  const Tensor x = Random(3).tensor({Element(DType::kI8, 0.06F, 5), {1, 40}});
  const std::vector<double> reals = to_reals(x);
  const std::vector<double> got = to_reals(
      apply_op(ops::Softmax{.axis = 1, .output = Element(DType::kU8, 1 / 256.0F, 0)}, {x}));
  double sum = 0;
  for (const double real : reals) sum += std::exp(real);
  for (size_t i = 0; i < got.size(); ++i)
    EXPECT_NEAR(got[i], std::exp(reals[i]) / sum, 0.501 / 256);
}

TEST(AveragePool, HasTwoDivisors) {
  using enum ops::AveragePool::Divisor;
  const Tensor x = f32({1, 3, 1}, {3, 6, 9});
  const Padding padding = Padding::same_upper();
  EXPECT_THAT(to_reals(apply_op(ops::AveragePool{{{3}}, padding, kInside}, {x})),
              ElementsAre(4.5, 6, 7.5));
  EXPECT_THAT(to_reals(apply_op(ops::AveragePool{{{3}}, padding, kWithPadding}, {x})),
              ElementsAre(3, 6, 5));
}

TEST(Binary, IntegerDivisionFollowsEachRule) {
  const Tensor a = integers(DType::kI64, {4}, {7, -7, 7, INT64_MIN});
  const Tensor b = integers(DType::kI64, {4}, {2, 2, -2, -1});
  const auto of = [&](Function f) { return to_integers(apply_op(ops::Binary{f}, {a, b})); };
  EXPECT_THAT(of(Function::kDiv), ElementsAre(3, -3, -3, INT64_MIN));
  EXPECT_THAT(of(Function::kFloorDiv), ElementsAre(3, -4, -4, INT64_MIN));
  EXPECT_THAT(of(Function::kMod), ElementsAre(1, -1, 1, 0));
  EXPECT_THAT(of(Function::kFloorMod), ElementsAre(1, 1, -1, 0));
  const Tensor zero = integers(DType::kI64, {}, {0});
  EXPECT_THAT([&] { apply_op(ops::Binary{Function::kDiv}, {a, zero}); }, fails_with("by zero"));
}

TEST(Pad, FillsByEachMode) {
  using enum ops::Pad::Mode;
  const Tensor x = integers(DType::kI16, {3}, {1, 2, 3});
  const auto of = [&](ops::Pad::Mode m) {
    return to_integers(apply_op(ops::Pad{{2}, {4}, m}, {x}));
  };
  EXPECT_THAT(of(kConstant), ElementsAre(0, 0, 1, 2, 3, 0, 0, 0, 0));
  EXPECT_THAT(of(kEdge), ElementsAre(1, 1, 1, 2, 3, 3, 3, 3, 3));
  EXPECT_THAT(of(kReflect), ElementsAre(3, 2, 1, 2, 3, 2, 1, 2, 3));
  EXPECT_THAT(of(kSymmetric), ElementsAre(2, 1, 1, 2, 3, 3, 2, 1, 1));
  EXPECT_THAT(of(kWrap), ElementsAre(2, 3, 1, 2, 3, 1, 2, 3, 1));
}

TEST(Movement, CarriesAPerAxisQuantizationAlong) {
  const Tensor w = integers({DType::kI8, {{1, 10, 100}, {0, 0, 1}, 1}}, {2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_THAT(to_reals(apply_op(ops::Transpose{{1, 0}}, {w})), ElementsAre(1, 4, 20, 50, 200, 500));
  EXPECT_THAT(to_reals(apply_op(ops::Slice{{1, 2}, {1, 2}, {1, -1}}, {w})), ElementsAre(500, 50));
  EXPECT_EQ(to_reals(apply_op(ops::Reshape{{2, 1, 3, 1}}, {w})), to_reals(w));
  EXPECT_THAT([&] { apply_op(ops::Reshape{{6}}, {w}); }, fails_with("quantized axis"));
}

}  // namespace
}  // namespace twite::testing
