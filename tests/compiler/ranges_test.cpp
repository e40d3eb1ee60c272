// Ranges from histograms, and scales from ranges.
#include <cmath>

#include "quantize/forms.h"
#include "quantize/histogram.h"
#include "support/testing.h"

namespace twite::testing {
namespace {

using namespace quant;

Histogram of(const std::vector<float>& values) {
  Histogram histogram;
  histogram.add(values);
  return histogram;
}

TEST(Ranges, MinMaxIsExactAndHoldsZero) {
  EXPECT_EQ(of({-1.234F, 0.5F, 77.7F}).min_max().min, -1.234F);
  EXPECT_EQ(of({-1.234F, 0.5F, 77.7F}).min_max().max, 77.7F);
  EXPECT_EQ(of({3, 4}).min_max().min, 0);
  EXPECT_EQ(of({0, 0}).least_error(8).width(), 0);
  EXPECT_EQ(of({}).percentile(99).width(), 0);
  EXPECT_EQ(of({5, 5, 5}).least_error(8).max, 5);
}

TEST(Ranges, PercentileSplitsWhatItDropsBetweenTheTails) {
  std::vector<float> values;
  for (int i = -1000; i <= 3000; ++i) values.push_back(static_cast<float>(i));
  const Range range = of(values).percentile(90);
  EXPECT_NEAR(range.min, -800, 800 / 64.0);
  EXPECT_NEAR(range.max, 2800, 2800 / 64.0);
  EXPECT_EQ(of(values).percentile(100).max, 3000);
}

// For Laplace(0, 1), minimising 2 exp(-a) + a^2 / (3 * 4^bits) gives 5.03 at 4 bits.
TEST(Ranges, LeastErrorFindsTheOptimumOfALaplaceDistribution) {
  constexpr int kCount = 50000;
  std::vector<float> values;
  for (int i = 0; i < kCount; ++i) {
    values.push_back(std::log((static_cast<float>(i) + 0.5F) / kCount));
    values.push_back(-values.back());
  }
  const Range range = of(values).least_error(4);
  EXPECT_NEAR(range.max, 5.03, 0.2);
  EXPECT_NEAR(range.min, -5.03, 0.2);
}

TEST(Ranges, MasksAndInfinitiesAreLeftOut) {
  for (const float odd : {-INFINITY, INFINITY, NAN, -3.4e38F, -1e9F, -65504.0F, -10000.0F}) {
    const Histogram histogram = of({-2, 0, 3, odd});
    EXPECT_TRUE(histogram.is_unbounded()) << odd;
    EXPECT_NEAR(histogram.min_max().width(), 5, 0.04) << odd;
  }
  EXPECT_FALSE(of({-32768, -9000, -2000, -1, 32767}).is_unbounded());  // Sound, as it is stored.
}

TEST(Scales, FollowTheSpecification) {
  EXPECT_EQ(element_for(DType::kI8, {0, 6}), Element(DType::kI8, 6.0F / 255, -128));
  EXPECT_EQ(element_for(DType::kI8, {-1, 4}), Element(DType::kI8, 5.0F / 255, -77));
  EXPECT_EQ(element_for(DType::kU8, {-1, 4}), Element(DType::kU8, 5.0F / 255, 51));
  EXPECT_EQ(element_for(DType::kI16, {-4, 1}), Element(DType::kI16, 4.0F / 32767, 0));
  EXPECT_GT(element_for(DType::kI8, {0, 0}).scale(), 0);
}

}  // namespace
}  // namespace twite::testing
