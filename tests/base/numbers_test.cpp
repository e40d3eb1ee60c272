#include "base/numbers.h"

#include <bit>
#include <cmath>
#include <limits>

#include "base/portable_math.h"
#include "support/testing.h"

namespace twite::testing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

uint16_t encode(DType dtype, double value) {
  uint16_t bits = 0;
  store_one(value, {{dtype, {}}, &bits}, 0);
  return bits;
}

double decode(DType dtype, uint16_t bits) { return load_one<double>({{dtype, {}}, &bits}, 0); }

TEST(SmallFloats, FollowIeee754) {
  EXPECT_EQ(decode(DType::kF16, 0x3C00), 1);
  EXPECT_EQ(decode(DType::kF16, 0x7BFF), 65504);
  EXPECT_EQ(decode(DType::kF16, 0x8001), -0x1p-24);
  EXPECT_EQ(decode(DType::kF16, 0xFC00), -kInfinity);
  EXPECT_TRUE(std::isnan(decode(DType::kF16, encode(DType::kF16, std::nan("")))));
  EXPECT_EQ(encode(DType::kF16, 65519.9), 0x7BFF);
  EXPECT_EQ(encode(DType::kF16, 65520), 0x7C00);
  EXPECT_EQ(encode(DType::kF16, -1e300), 0xFC00);
  EXPECT_EQ(decode(DType::kBF16, 0x4049), std::bit_cast<float>(0x40490000));
}

TEST(SmallFloats, RoundToNearestEven) {
  for (const auto& [dtype, infinity] : {std::pair{DType::kF16, 0x7C00}, {DType::kBF16, 0x7F80}}) {
    for (uint16_t bits = 0; bits + 1 < infinity; ++bits) {
      const double low = decode(dtype, bits);
      const double middle = (low + decode(dtype, bits + 1)) / 2;
      ASSERT_EQ(encode(dtype, low), bits);
      ASSERT_EQ(encode(dtype, middle), bits + bits % 2);
      ASSERT_EQ(encode(dtype, std::nextafter(middle, kInfinity)), bits + 1);
    }
  }
}

TEST(Numbers, FloatsSaturateAndIntegersWrap) {
  const std::vector<double> reals = {-1e30, -1.9, std::nan(""), 300};
  EXPECT_THAT(to_integers(Tensor::from_reals({DType::kI8, {4}}, reals)),
              ::testing::ElementsAre(-128, -1, 0, 127));
  EXPECT_THAT(to_integers(integers(DType::kI8, {2}, {300, -129})), ::testing::ElementsAre(44, 127));
}

TEST(PortableMath, AgreesWithTheCLibrary) {
  Random random(1);
  for (int i = 0; i < 5000; ++i) {
    const double x = random.real(-1, 1) * random.pick({1e-9, 0.3, 3.0, 40.0, 600.0});
    const double y = random.real(-8, 8);
    const auto close = [](double got, double want) {
      return std::abs(got - want) <= 1e-13 * std::abs(want);
    };
    ASSERT_PRED2(close, portable::exp(x), std::exp(x));
    ASSERT_PRED2(close, portable::expm1(x), std::expm1(x));
    ASSERT_PRED2(close, portable::log(std::abs(x)), std::log(std::abs(x)));
    ASSERT_PRED2(close, portable::log1p(std::abs(x)), std::log1p(std::abs(x)));
    ASSERT_PRED2(close, portable::pow(std::abs(x), y), std::pow(std::abs(x), y));
    ASSERT_PRED2(close, portable::pow(x, std::round(y)), std::pow(x, std::round(y)));
    ASSERT_PRED2(close, portable::erf(x), std::erf(x));
    ASSERT_PRED2(close, portable::tanh(x), std::tanh(x));
    ASSERT_PRED2(close, portable::sin(x), std::sin(x));
    ASSERT_PRED2(close, portable::cos(x), std::cos(x));
    ASSERT_PRED2(close, portable::atan2(x, y), std::atan2(x, y));
  }
  EXPECT_EQ(portable::exp(-kInfinity), 0);
  EXPECT_EQ(portable::exp(1000), kInfinity);
  EXPECT_EQ(portable::log(0), -kInfinity);
  EXPECT_EQ(portable::tanh(-kInfinity), -1);
  EXPECT_TRUE(std::isnan(portable::erf(std::nan(""))));
}

TEST(Types, RefuseImpossibleSizes) {
  const auto check = [](const Type& type) { return [type] { type.check(); }; };
  EXPECT_THAT(check({DType::kF32, {1LL << 40, 1LL << 40}}), fails_with("larger than the limit"));
  EXPECT_THAT(check({DType::kF32, {0, 1LL << 60}}), fails_with("larger than the limit"));
  EXPECT_THAT(check({DType::kF32, {-2}}), fails_with("negative"));
  EXPECT_THAT(check({Element(DType::kI8, {{1, 2}, {0, 0}, 1}), {2, 3}}), fails_with("axis 1"));
  EXPECT_THAT([] { Element(DType::kU8, 1, -1); }, fails_with("zero point -1"));
  EXPECT_THAT([] { Dims::filled(kMaxRank + 1, 1); }, fails_with("limit"));
}

TEST(Text, FromAModelCannotControlATerminal) {
  EXPECT_EQ(in_quotes("a\"b\\\n\x1b[2J"), R"("a\"b\\\x0a\x1b[2J")");
  EXPECT_EQ(in_quotes("caf\xc3\xa9 \xc2\x9b \xff"), "\"caf\xc3\xa9 \\xc2\\x9b \\xff\"");
  EXPECT_EQ(formatted("{} {}", "{}", 0.1F), "{} 0.1");
}

}  // namespace
}  // namespace twite::testing
