#include "twite/window.h"

#include "support/testing.h"

namespace twite::testing {
namespace {

// {output, before, after} along one axis.
std::array<int64_t, 3> along(const Padding& padding, int64_t input, int64_t size, int64_t stride,
                             int64_t dilation = 1, const Transposition* transposed = nullptr) {
  const WindowAxis a =
      resolve(padding, {{size}, {stride}, {dilation}}, {input}, transposed).width();
  return {a.output, a.before, a.after};
}

using ::testing::ElementsAre;

TEST(Padding, SamePutsTheOddPixelAtTheNamedEnd) {
  EXPECT_THAT(along(Padding::same_upper(), 224, 3, 2), ElementsAre(112, 0, 1));
  EXPECT_THAT(along(Padding::same_lower(), 224, 3, 2), ElementsAre(112, 1, 0));
  EXPECT_THAT(along(Padding::same_upper(), 224, 7, 2), ElementsAre(112, 2, 3));
  EXPECT_THAT(along(Padding::same_upper(), 5, 3, 1, 2), ElementsAre(5, 2, 2));
  EXPECT_THAT(along(Padding::same_upper(), 8, 1, 2), ElementsAre(4, 0, 0));
}

TEST(Padding, ValidIgnoresWhatFillsNoWindow) {
  EXPECT_THAT(along(Padding::valid(), 8, 3, 2), ElementsAre(3, 0, 0));
  EXPECT_THAT([] { along(Padding::valid(), 4, 3, 1, 2); }, fails_with("does not fit"));
  EXPECT_THAT([] { along(Padding::valid(), 4, 3, 0); }, fails_with("strides"));
}

TEST(Padding, CeilModeDropsAWindowThatStartsInTheEndPadding) {
  Padding padding = Padding::of({1}, {1});
  padding.ceil_mode = true;
  EXPECT_THAT(along(padding, 6, 3, 2), ElementsAre(4, 1, 1));
  EXPECT_THAT(along(padding, 5, 2, 2), ElementsAre(3, 1, 1));
}

TEST(Padding, CropsATransposedConvolution) {
  const Transposition natural;
  const Transposition given{.output = {9}};
  const Transposition longer{.extra = {1}};
  EXPECT_THAT(along(Padding::valid(), 4, 3, 2, 1, &natural), ElementsAre(9, 0, 0));
  EXPECT_THAT(along(Padding::same_upper(), 4, 3, 2, 1, &natural), ElementsAre(8, 0, 1));
  EXPECT_THAT(along(Padding::same_lower(), 4, 3, 2, 1, &natural), ElementsAre(8, 1, 0));
  EXPECT_THAT(along(Padding::same_upper(), 5, 3, 2, 1, &given), ElementsAre(9, 1, 1));
  EXPECT_THAT(along(Padding::of({1}, {0}), 4, 3, 2, 1, &longer), ElementsAre(9, 1, -1));
}

TEST(Padding, HasATwoAxisView) {
  const Padding2D sides{.top = 1, .bottom = 2, .left = 3, .right = 4};
  EXPECT_EQ(resolve(Padding::of(sides), {{3, 3}}, {8, 8}).padding_2d(), sides);
  EXPECT_EQ(resolve(Padding::same_upper(), {{3, 3}, {2, 2}}, {8, 7}).padding_2d(),
            (Padding2D{0, 1, 1, 1}));
}

}  // namespace
}  // namespace twite::testing
