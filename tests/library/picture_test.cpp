#include "twite/ops/picture.h"

#include <cmath>
#include <cstdlib>
#include <cstring>

#include "cpu/isas.h"
#include "library/calls.h"

namespace twite::testing {
namespace {

using ops::Picture;
using enum Picture::Format;
using enum Picture::Standard;
using enum DType;
using ::testing::HasSubstr;

const Context& reference() { return context_of(BackendKind::kReference); }

// A plane with a pitch, an offset and now and then axes that run backwards or have gaps.
TensorSpec random_plane(Random& random, const Shape& shape) {
  if (random.chance(0.2)) return {kU8, shape};
  Dims strides = shape;
  int64_t span = 1, offset = random.integer(0, 9);
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    const bool is_within_row = axis >= shape.size() - 2;
    const int64_t step = span + (is_within_row ? random.chance(0.05) : random.integer(0, 40));
    const bool is_flipped = random.chance(is_within_row ? 0.05 : 0.2);
    strides[axis] = is_flipped ? -step : step;
    offset += is_flipped ? step * (shape[axis] - 1) : 0;
    span = step * shape[axis];
  }
  return {kU8, shape, strides, offset};
}

struct Trial {
  explicit Trial(uint64_t seed) : random(seed) {
    const auto side = [&] { return random.integer(1, random.pick({4, 40, 150})); };
    const auto format = random.pick({kRgb, kBgr, kRgba, kBgra, kGrey, kNv12, kNv12, kNv12});
    const auto to = random.pick({kRgb, kBgr, kRgba, kBgra, kGrey});
    const auto channels = [](Picture::Format f) { return f >= kGrey ? 1 : f >= kRgba ? 4 : 3; };
    const auto list = [&](double low, double high) {
      std::vector<float> values(random.pick({1, channels(to)}));
      for (float& value : values) value = static_cast<float>(random.real(low, high));
      return values;
    };
    const double scale = random.pick({0.01, 1.0, 1.0, 1e-3, 1e7});  // Halves overflow and vanish.
    const Picture op{{format, random.pick({kBt601, kBt709}), random.chance(0.5)},
                     {side() / 3 + 1, side(), Picture::Mode{random.chance(0.2)}, random.chance(0.7),
                      random.chance(0.5), list(0, 255)},
                     {to, random.chance(0.5), list(0, 150), list(scale / 2, scale * 2),
                      random.pick<Element>({kF32, kF16, kU8, random.quantized(kI8, 1 / scale)})}};
    const Shape shape = {random.integer(1, 2), side(), side(), channels(format)};
    const int first = random.pick({0, 1, 1});
    request = {op, {random_plane(random, shape.slice(first))}};
    if (format == kNv12) {
      const Shape halved = {shape[0], (shape[1] + 1) / 2, (shape[2] + 1) / 2, 2};
      request.inputs.push_back(random_plane(random, halved.slice(first)));
    }
    for (const TensorSpec& spec : request.inputs) {
      memories.push_back(random.tensor({kU8, {static_cast<int64_t>(spec.bytes())}}));
    }
    want = on(reference());
  }

  std::vector<Tensor> on(const Context& context) const {
    return run(context, Operator::configure(context, request), memories);
  }

  Random random;
  Request request{Picture{}};
  std::vector<Tensor> memories, want;
};

bool same_bytes(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return a[0].type == b[0].type && std::memcmp(a[0].data, b[0].data, a[0].type.bytes()) == 0;
}

TEST(Picture, EveryInstructionSetGivesTheReferencesBytes) {
  std::vector<Context> contexts;
  const char* const outer = std::getenv("TWITE_MAX_ISA");
  const std::string limit = outer != nullptr ? outer : "";
  for (const Isa isa : tested_isas()) {
    setenv("TWITE_MAX_ISA", std::string(name(isa)).c_str(), 1);
    contexts.emplace_back(ContextOptions{.threads = 3});
  }
  limit.empty() ? unsetenv("TWITE_MAX_ISA") : setenv("TWITE_MAX_ISA", limit.c_str(), 1);
  for (uint64_t seed = 0; seed < 600; ++seed) {
    const Trial trial(seed);
    for (size_t i = 0; i < contexts.size(); ++i) {
      ASSERT_TRUE(same_bytes(trial.on(contexts[i]), trial.want))
          << "seed " << seed << " on " << name(tested_isas()[i]);
    }
  }
}

TEST(Picture, EveryBackEndGivesTheReferencesBytes) {
  for (uint64_t seed = 1000; seed < 1016; ++seed) {
    const Trial trial(seed);
    for_each_context([&](const Context& context) {
      EXPECT_TRUE(same_bytes(trial.on(context), trial.want)) << "seed " << seed;
    });
  }
}

TEST(Picture, PlanesWithAPitchAreReadInPlace) {
  const Request request{Picture{{kNv12}, {8, 8}},
                        {{kU8, {31, 45}, {64, 1}}, {kU8, {16, 23, 2}, {64, 2, 1}, 31 * 64}}};
  for_each_context([&](const Context& context) {
    if (context.backend() == BackendKind::kReference) return;
    EXPECT_EQ(Operator::configure(context, request).plan().steps.size(), 1);
  });
}

// The bars of full intensity, in the 8-bit codes that the standards' encoding formulas give.
TEST(Picture, DecodesColourBars) {
  using Bars = std::initializer_list<std::array<int64_t, 3>>;  // Black, white, red, green, blue.
  const auto check = [](const Picture::Source& source, Bars bars) {
    const std::array<std::array<double, 3>, 5> colours = {
        {{0, 0, 0}, {255, 255, 255}, {255, 0, 0}, {0, 255, 0}, {0, 0, 255}}};
    for (size_t i = 0; const auto [y, u, v] : bars) {
      const Tensor got = call(reference(), Picture{source, {1, 1}},
                              {integers(kU8, {1, 1}, {y}), integers(kU8, {1, 1, 2}, {u, v})})[0];
      for (int c = 0; c < 3; ++c) EXPECT_NEAR(got.as<float>()[c], colours[i][c], 1.7) << i;
      ++i;
    }
  };
  check({kNv12, kBt601},
        {{16, 128, 128}, {235, 128, 128}, {81, 90, 240}, {145, 54, 34}, {41, 240, 110}});
  check({kNv12, kBt709},
        {{16, 128, 128}, {235, 128, 128}, {63, 102, 240}, {173, 42, 26}, {32, 240, 118}});
  check({kNv12, kBt601, true},
        {{0, 128, 128}, {255, 128, 128}, {76, 85, 255}, {150, 44, 21}, {29, 255, 107}});
  check({kNv12, kBt709, true},
        {{0, 128, 128}, {255, 128, 128}, {54, 99, 255}, {182, 30, 12}, {18, 255, 116}});
}

TEST(Picture, OrdersNormalisesAndQuantizesChannels) {
  const Tensor pixels = integers(kU8, {1, 2, 4}, {10, 20, 30, 40, 200, 100, 0, 7});
  const auto got = [&](const Picture::Target& target) {
    return call(reference(), Picture{{kBgra}, {1, 2}, target}, {pixels})[0];
  };
  EXPECT_TRUE(matches(got({kRgba}), f32({1, 2, 4}, {30, 20, 10, 40, 0, 100, 200, 7}), 0));
  EXPECT_TRUE(matches(got({kGrey}), f32({1, 2, 1}, {21.85, 81.5})));
  EXPECT_TRUE(
      matches(got({kBgr, true, {10, 0, 30}, {2}}), f32({3, 1, 2}, {0, 95, 10, 50, 0, -15}), 0));
  const Element element(kI8, 0.5F, -100);
  EXPECT_TRUE(matches(got({.element = element}),
                      integers(element, {1, 2, 3}, {-40, -60, -80, -100, 100, 127})));
}

TEST(Picture, FiltersAndLetterboxes) {
  const Tensor row = integers(kU8, {1, 4}, {0, 70, 140, 210});
  const auto got = [&](const Picture::Frame& frame) {
    return call(reference(), Picture{{kGrey}, frame, {kGrey}}, {row})[0];
  };
  EXPECT_TRUE(matches(got({1, 2}), f32({1, 2, 1}, {50, 160}), 1e-4));  // By 3, 3 and 1 sevenths.
  EXPECT_TRUE(
      matches(got({.height = 1, .width = 2, .antialias = false}), f32({1, 2, 1}, {35, 175})));
  EXPECT_TRUE(matches(got({4, 2, Picture::Mode::kNearest, true, true, {9}}),
                      f32({4, 2, 1}, {9, 9, 70, 210, 9, 9, 9, 9}), 0));

  const Picture boxed{.frame = {.height = 640, .width = 640, .letterbox = true}};
  EXPECT_EQ(boxed.place(1080, 1920), (Picture::Place{140, 0, 360, 640}));
  EXPECT_EQ(boxed.place(100'000, 1), (Picture::Place{0, 319, 640, 1}));
}

TEST(Picture, RefusesWithTheReason) {
  const auto reason = [](const Picture& op, const std::vector<TensorSpec>& inputs) {
    return Operator::validate(reference(), {op, inputs}).reason;
  };
  const TensorSpec rgb(kU8, {5, 5, 3}), luma(kU8, {5, 5});
  EXPECT_THAT(reason({{}, {2, 2}}, {{kF32, {5, 5, 3}}}), HasSubstr("uint8"));
  EXPECT_THAT(reason({{}, {2, 2}}, {luma}), HasSubstr("[height, width, 3]"));
  EXPECT_THAT(reason({{}, {2, 2}}, {{kU8, {0, 5, 3}}}), HasSubstr("picture is 0 by 5"));
  EXPECT_THAT(reason({{}, {2, 0}}, {rgb}), HasSubstr("frame is 2 by 0"));
  EXPECT_THAT(reason({{kNv12}, {2, 2}}, {luma}), HasSubstr("luma and chroma"));
  EXPECT_THAT(reason({{kNv12}, {2, 2}}, {luma, {kU8, {2, 2, 2}}}), HasSubstr("needs chroma"));
  EXPECT_THAT(reason({{}, {2, 2}, {kNv12}}, {rgb}), HasSubstr("cannot be NV12"));
  EXPECT_THAT(reason({{}, {2, 2}, {.mean = {1, 2}}}, {rgb}), HasSubstr("one value or 3"));
  EXPECT_THAT(reason({{}, {2, 2}, {.mean = {NAN}}}, {rgb}), HasSubstr("mean cannot be"));
  EXPECT_THAT(reason({{}, {2, 2}, {.deviation = {0}}}, {rgb}), HasSubstr("too near 0"));
  EXPECT_THAT(reason({{}, {2, 2}, {.element = kI32}}, {rgb}), HasSubstr("f32, f16"));
}

}  // namespace
}  // namespace twite::testing
