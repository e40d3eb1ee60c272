#include "library/calls.h"

namespace twite::testing {
namespace {

using ::testing::HasSubstr;

constexpr DType kF32 = DType::kF32;
const ops::Binary kSub{ops::Binary::Function::kSub};

TEST(LifeCycle, InfersTheOutputAndPacksConstants) {
  for_each_context([](const Context& context) {
    const Request request{
        ops::MatMul{.transpose_b = true},
        {{kF32, {1, 2}}, f32({3, 2}, {1, 0, 0, 1, 2, 3}), f32({3}, {10, 20, 30})}};
    ASSERT_EQ(Operator::validate(context, request).reason, "");
    const Operator op = Operator::configure(context, request);
    ASSERT_EQ(op.inputs().size(), 1);
    EXPECT_EQ(op.outputs()[0].type, (Type{kF32, {1, 3}}));
    EXPECT_TRUE(matches(run(context, op, {f32({1, 2}, {5, 7})})[0], f32({1, 3}, {15, 27, 61})));
  });
}

TEST(LifeCycle, TakesABuilderOrAName) {
  for_each_context([](const Context& context) {
    const Tensor a = f32({2}, {1, -4}), b = f32({2}, {3, 1});
    const auto halves = [](Values in) {
      return split(relu(in[0] + in[1]) * 2.0, 0, std::vector<int64_t>{1, 1});
    };
    EXPECT_TRUE(matches(call(context, halves, {a, b}), {f32({1}, {8}), f32({1}, {0})}));
    EXPECT_TRUE(
        matches(call(context, named_operator("sub").with(), {a, b})[0], f32({2}, {-2, -5})));
  });
}

TEST(LifeCycle, RefusesWithTheReason) {
  for_each_context([](const Context& context) {
    const auto reason = [&](const Request& request) {
      const Status status = Operator::validate(context, request);
      EXPECT_THAT([&] { Operator::configure(context, request); }, fails_with(status.reason));
      return status.reason;
    };
    const TensorSpec x{kF32, {2, 3}};
    EXPECT_THAT(reason({kSub, {x, {kF32, {4}}}}), HasSubstr("broadcast"));
    EXPECT_THAT(reason({kSub, {x, {DType::kI32, {3}}}}), HasSubstr("int32"));
    EXPECT_THAT(reason({kSub, {x, x}, {{kF32, {3, 2}}}}), HasSubstr("output 0 is described as"));
    EXPECT_THAT(reason({kSub, {x, x}, {{kF32, {2, 3}, {2, 1}}}}), HasSubstr("share a place"));
    EXPECT_THAT(reason({kSub, {x, {kF32, {3}, {-1}}}}), HasSubstr("input 1: with strides"));
    EXPECT_THAT(reason({ops::NonZero{}, {x}}), HasSubstr("depend on data"));
  });
}

TEST(LifeCycle, WorksInPlaceButRefusesOtherOverlaps) {
  for_each_context([](const Context& context) {
    const TensorSpec x{kF32, {8}};
    const Operator op = Operator::configure(context, {kSub, {x, {kF32, {1}}}});
    const ContextBuffer data =
        buffer_with(context, f32({12}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 9}));
    const ContextBuffer one = buffer_with(context, f32({1}, {1}));
    op.run({data, one}, {data});
    EXPECT_TRUE(matches(contents_of(data, {kF32, {9}}), f32({9}, {0, 1, 2, 3, 4, 5, 6, 7, 9})));

    Memory later = data;
    later = later.host != nullptr ? Memory(static_cast<float*>(later.host) + 4)
                                  : Memory(later.buffer, 16);
    EXPECT_THAT([&] { op.run({data, one}, {later}); },
                fails_with("output 0 partly overlaps input 0"));
    const Operator softmax = Operator::configure(context, {ops::Softmax{}, {x}});
    EXPECT_THAT([&] { softmax.run({data}, {data}); },
                fails_with("only the output of an element-wise"));
  });
}

}  // namespace
}  // namespace twite::testing
