// Each rule on a graph that it must rewrite, and on those that it must not.
#include <cmath>
#include <set>

#include "passes/fixture.h"
#include "twite/algebra.h"

namespace twite::testing {
namespace {

using namespace ops;
using enum DType;
using enum Unary::Function;
using B = Binary::Function;

struct Case {
  std::string rule;
  std::string outcome;  // The operators that are left, or part of the reason for declining.
  Value (*build)(Optimizer& o, Value x);
  int steps = -1;  // How far a quantized result may move, where the rule changes its rounding.
};

#define GRAPH(...) \
  []([[maybe_unused]] Optimizer& o, [[maybe_unused]] Value x) { return __VA_ARGS__; }

const Element kIn(kI8, 0.03F, -5);
const Element kWide(kI16, 0.001F, 0);
const Element kOut(kI8, 0.11F, 9);

Value erf(Value x) { return unary(kErf, x); }
Value pow(Value x, double n) { return binary(B::kPow, x, scalar_like(x, n)); }
Value relu6(Value x) { return clamp(x, Clamp::relu6()); }
Value pad_pixels(Value x, Value fill = {}) {
  return pad(x, {0, 1, 0, 0}, {0, 2, 1, 0}, Pad::Mode::kConstant, fill);
}
Value is(Compare::Relation relation, Value x) { return compare(relation, x, scalar_like(x, 0)); }
Value bytes(Optimizer& o) { return o.input({2, 6, 5, 4}, kIn); }
Value reals(Optimizer& o) { return dequantize(bytes(o)); }
Value sigmoid_twice(Value x) { return x * sigmoid(x); }

// Dequantized from a quantization along the first axis.
Value weights(Optimizer& o, const Shape& shape) {
  return dequantize(o.constant(shape, {kI8, {{0.004F, 0.002F, 0.003F}, {0, 0, 0}, 0}}));
}

Value mean(Value x, const Dims& axes = {3}) { return reduce(Reduce::Function::kMean, x, axes); }
Value square(Value x) { return x * x; }
Value standardized(Value x, const Dims& axes = {3}) {
  const Value centred = x - mean(x, axes);
  return centred / sqrt(mean(pow(centred, 2), axes) + 1e-5);
}
Value keras_norm(Optimizer& o, Value x) {
  const Value factor = rsqrt(mean(square(x - mean(x))) + 1e-3) * o.constant({4});
  return x * factor + (o.constant({4}) - mean(x) * factor);
}

// Looks up the first of its rows, or the second.
Value embedded(Value table, Value x) {
  return emit(Gather{}, {table, cast(is(Compare::Relation::kLess, x), kI32)});
}

// Three heads of 9 queries and 7 keys; `edit` gets the scores and gives the weights.
Value attended(Optimizer& o, const std::function<Value(Value)>& edit, int64_t queries = 9) {
  const auto heads = [&](int64_t count) { return move_axis(o.input({2, count, 3, 4}), 2, 1); };
  const Value scores = matmul(heads(queries) * 0.25, transpose(heads(7), {0, 1, 3, 2}));
  return move_axis(matmul(edit(scores), heads(7)), 1, 2);
}
Value softmax(Value x) { return emit(Softmax{x.rank() - 1}, {x}); }
Value masked_softmax(Value x) { return softmax(x / 3 + x.graph().add_input({kF32, {2, 1, 1, 7}})); }
Value filled_softmax(Value x) {
  return softmax(select(x.graph().add_input({kBool, {9, 7}}), scalar_like(x, -3e38), x));
}
Value guarded_softmax(Value x) {
  const Value blind = x.graph().add_constant(f32({9, 1}, {0, -INFINITY, 0, 0, 0, 0, 0, 0, 1}));
  const Value y = softmax(x + blind);
  return select(compare(Compare::Relation::kNotEqual, y, y), scalar_like(y, 0), y);
}

// Where x is f32 [2, 6, 5, 4].
const Case kRewrites[] = {
    {"drop-identity", "unary", GRAPH(exp(-(-pow((x + 0 - 0) * 1 / 1, 1))))},
    {"subtract-constant", "conv", GRAPH(o.conv(x, 3) - o.constant({3}))},
    {"divide-by-constant", "binary", GRAPH(x / 8)},
    {"divide-by-constant", "conv", GRAPH(o.conv(x, 3) / 7)},
    {"square", "binary", GRAPH(pow(x, 2))},
    {"max-to-clamp", "unary", GRAPH(maximum(scalar_like(x, 0.5), x))},
    {"min-to-clamp", "unary", GRAPH(minimum(relu(x), scalar_like(x, 2)))},
    {"merge-clamps", "unary", GRAPH(clamp(clamp(x, {-3, -1}), {1, 2}))},
    {"merge-clamps", "unary", GRAPH(relu(clamp(x, {NAN, 2})))},
    {"merge-casts", "cast", GRAPH(cast(cast(x, kF64), kI32))},
    {"merge-bitcasts", "dequantize", GRAPH(dequantize(bitcast(bitcast(bytes(o), kI8), kIn)))},

    {"fuse-swish", "unary", GRAPH(sigmoid(x) * x)},
    {"fuse-hard-sigmoid", "unary", GRAPH(relu6(x + 3) / 6)},
    {"fuse-hard-sigmoid", "unary", GRAPH(clamp(x * (1.0 / 6) + 0.5, {0, 1}))},
    {"fuse-hard-swish", "unary", GRAPH(x*(relu6(x + 3) / 6))},
    {"fuse-hard-swish", "unary", GRAPH(x* relu6(x + 3) * (1.0 / 6))},
    {"fuse-hard-swish", "unary",
     GRAPH(x / 6 * emit(Binary{B::kAdd, Clamp::relu6()}, {x, scalar_like(x, 3)}))},
    {"fuse-gelu", "unary", GRAPH(x*(erf(x / std::sqrt(2)) + 1) * 0.5)},
    {"fuse-gelu", "unary", GRAPH(x / 2 * (erf(x * 0.70710677) + 1))},
    {"fuse-gelu-tanh", "unary",
     GRAPH(x * 0.5 * (tanh((x + pow(x, 3) * 0.044715) * 0.7978845608) + 1))},
    {"fuse-gelu-tanh", "unary",
     GRAPH(x*((tanh(x * 0.7978845608 * (x * 0.044715 * x + 1)) + 1) * 0.5))},
    {"fuse-prelu", "binary", GRAPH(relu(x) + o.constant({4}) * minimum(x, scalar_like(x, 0)))},
    {"fuse-prelu", "binary", GRAPH(relu(x) + o.constant({4}) * relu(-x))},
    {"fuse-prelu", "binary", GRAPH(relu(x) - o.constant({4}) * relu(-x))},
    {"fuse-prelu", "binary", GRAPH(relu(x) + o.constant({4}) * (x - unary(kAbs, x)) * 0.5)},
    {"fuse-prelu", "binary", GRAPH(select(is(Compare::Relation::kLess, x), x* o.constant({4}), x))},
    {"fuse-leaky-relu", "unary", GRAPH(select(is(Compare::Relation::kGreater, x), x, x * 3))},
    {"fuse-leaky-relu", "unary", GRAPH(maximum(x * 0.2, x))},

    {"drop-move", "unary", GRAPH(exp(emit(Concat{1}, {emit(Slice::whole(x.shape()), {x})})))},
    {"merge-reshapes", "reshape", GRAPH(reshape(reshape(x, {12, 20}), {4, 60}))},
    {"merge-transposes", "transpose", GRAPH(transpose(transpose(x, {0, 3, 1, 2}), {1, 0, 2, 3}))},
    {"merge-slices", "slice", GRAPH(slice(slice(slice(x, 1, 5, 5, -1), 2, 1, 3), 1, 1, 2, 2))},
    {"transpose-to-reshape", "reshape", GRAPH(to_channels_first(o.input({2, 1, 1, 4})))},
    {"gather-to-slice", "slice reshape",
     GRAPH(emit(Gather{2}, {x, o.graph->add_constant(integers(kI64, {}, {-2}))}))},
    {"transpose-into-matmul", "matmul", GRAPH(matmul(x, move_axis(o.input({2, 6, 3, 4}), 3, 2)))},
    {"transpose-into-weights", "reshape matmul",
     GRAPH(matmul(reshape(to_channels_first(x), {2, 120}), o.constant({120, 3})))},
    {"transpose-into-weights", "reshape matmul",
     GRAPH(emit(MatMul{true}, {reshape(move_axis(x, 3, 2), {2, 6, 20}), o.constant({3, 20})}))},
    {"sink-move", "conv transpose",
     GRAPH(relu(to_channels_first(o.conv(x, 3)) * o.constant({3, 1, 1})))},
    {"sink-move", "matmul reshape",
     GRAPH(reshape(matmul(o.input({6, 4}), o.constant({4, 10})), {2, 3, 2, 5}) +
           o.constant({2, 5}))},

    {"fold-scale", "conv",
     GRAPH(relu(o.conv(x, 3, 3) * o.constant({1, 1, 1, 3}) + o.constant({3})))},
    {"fold-scale", "matmul", GRAPH(o.constant({3}) * matmul(x, o.constant({4, 3})))},
    {"fold-scale", "matmul", GRAPH(emit(MatMul{true}, {x, o.constant({4, 4})}) * o.constant({4}))},
    {"fold-scale", "transposed_conv",
     GRAPH(emit(TransposedConv{.window = {.strides = {2, 1}}, .groups = 2},
                {x, o.constant({6, 2, 2, 2})}) *
           o.constant({6}))},
    {"fold-shift", "matmul", GRAPH(matmul(x, o.input({4, 3})) + 2)},
    {"fuse-clamp", "binary", GRAPH(relu6(x + o.input({4})))},
    {"fuse-clamp", "binary", GRAPH(clamp(bytes(o) + bytes(o), {-1, 2}))},
    {"pad-into-conv", "conv", GRAPH(o.conv(pad_pixels(x), 3, 2))},
    {"pad-into-conv", "conv",
     GRAPH(emit(Conv{.window = {.strides = {2, 2}}, .output = kOut},
                {pad_pixels(bytes(o)), o.constant({3, 3, 3, 4}, {kI8, 0.004F, 0})}))},
    {"pad-into-pool", "average_pool", GRAPH(emit(AveragePool{{{3, 3}}}, {pad_pixels(x)}))},
    {"pad-into-pool", "average_pool", GRAPH(emit(AveragePool{{{3, 3}}}, {pad_pixels(bytes(o))}))},
    {"fuse-layer-norm", "normalize", GRAPH(standardized(x, {1, 2}))},
    {"fuse-layer-norm", "normalize", GRAPH(keras_norm(o, x))},
    {"fuse-rms-norm", "normalize", GRAPH(rsqrt(mean(square(x)) + 1e-6) * x)},
    {"scale-into-norm", "normalize", GRAPH(standardized(x, {2, 3}) * o.constant({5, 1}))},
    {"shift-into-norm", "normalize", GRAPH(standardized(x, {1, 2}) + o.constant({4}))},
    {"fuse-attention", "attention", GRAPH(attended(o, softmax))},
    {"fuse-attention", "attention", GRAPH(attended(o, masked_softmax))},
    {"fuse-attention", "select attention", GRAPH(attended(o, filled_softmax))},
    {"fuse-attention", "attention", GRAPH(attended(o, guarded_softmax))},
    {"gather-quantized", "compare cast gather dequantize",
     GRAPH(embedded(dequantize(o.constant({3, 100}, kIn)), x))},
    {"gather-quantized", "compare cast gather cast gather binary gather binary",
     GRAPH(embedded(weights(o, {3, 100}), x))},
    {"untranspose-conv", "conv",
     GRAPH(emit(TransposedConv{{.dilations = {2, 1}}, Padding::of({3, 0}, {1, 1}), {}, 2},
                {x, o.constant({6, 3, 2, 2})}))},
    {"crop-window", "conv", GRAPH(o.conv(o.input({2, 1, 2, 4}), 3, 5))},
    {"pool-to-mean", "reduce", GRAPH(emit(AveragePool{{{6, 5}}}, {x}))},
    {"pool-to-mean", "reduce",
     GRAPH(emit(AveragePool{.window = {{6, 5}}, .output = kOut}, {bytes(o)}))},

    {"conv-before-resize", "conv resize unary", GRAPH(relu(o.conv(resized(x, 1, 13), 3)))},
    {"conv-before-resize", "conv resize",
     GRAPH(relu(o.conv(resized(x, 2, 11, Resize::Mode::kNearest), 3)))},
    {"split-conv", "conv resize concat conv binary",
     GRAPH(relu(o.conv(concat({x, resized(o.input({2, 3, 5, 16}), 1, 6), x}, 3), 3)))},
    {"split-conv", "conv conv binary",
     GRAPH(o.conv(concat({resized(o.input({2, 1, 1, 16}), 1, 6), o.input({2, 6, 1, 4})}, 3), 3))},
    {"scale-weights", "reshape binary matmul", GRAPH(relu(o.conv(o.input({1, 1, 1, 4}) * x, 3)))},
    {"taps-to-channels", "conv reshape transpose reshape",
     GRAPH(relu(emit(TransposedConv{{.strides = {2, 3}}},
                     {x, o.constant({2, 2, 3, 4}), o.constant({2})})))},
    {"pixels-to-channels", "conv reshape slice", GRAPH(o.conv(o.input({2, 3, 37, 2}), 1, 3))},

    {"make-table", "lookup", GRAPH(tanh(bytes(o)))},
    {"make-table", "lookup",
     GRAPH(quantize(cast(o.input({5, 3}, kU8), kF32) - o.graph->add_constant(f32({3}, {9, 9, 9})),
                    {kI8, 2, 0}))},
    {"make-table", "lookup binary",
     GRAPH(tanh(o.input({5, 3}, kIn)) - o.graph->add_constant(integers(kIn, {3}, {9, 9, 8})))},
    {"make-table", "lookup", GRAPH(quantize(sigmoid_twice(tanh(bytes(o))), {kU8, 0.01F, 100}))},
    {"make-table", "lookup",
     GRAPH(through_float(std::vector{bytes(o)}, kOut, [](Values v) { return exp(v[0] / 3); }))},

    {"cancel-quantize", "binary", GRAPH(quantize(reals(o), kIn) + bytes(o))},
    {"dequantize-late", "reshape dequantize", GRAPH(reshape(reals(o), {12, 20}))},
    {"quantize-early", "max_pool", GRAPH(quantize(emit(MaxPool{{{2, 2}}}, {reals(o)}), kIn))},
    {"quantize-early", "quantize concat",
     GRAPH(quantize(concat({reals(o), dequantize(o.input({2, 6, 5, 1}, kOut))}, 3), kOut))},
    {"sums-as-floats", "cast matmul binary",
     GRAPH(cast(matmul(o.input({3, 4}, {kI8, 1, 3}), o.input({4, 5}, {kI8, 1, 0}), kI32) +
                    o.input({5}, kI32),
                kF32))},
    {"fold-quantize", "binary", GRAPH(quantize(relu(reals(o) + reals(o)), kOut)), 1},
    {"fold-quantize", "unary", GRAPH(quantize(tanh(dequantize(o.input({9}, kWide))), kWide)), 1},
    {"fold-quantize", "matmul",
     GRAPH(quantize(dense(dequantize(o.input({2, 4}, kWide)), weights(o, {3, 4})), kWide)), 1},
    {"fold-quantize", "softmax",
     GRAPH(quantize(emit(Softmax{3}, {reals(o)}), {kI8, 1.0F / 256, -128})), 1},
    {"fold-quantize", "reduce",
     GRAPH(quantize(reduce(Reduce::Function::kMean, reals(o), {1}), kIn)), 1},
    {"fold-quantize", "matmul",
     GRAPH(quantize(matmul(reals(o), transpose(weights(o, {3, 4}), {1, 0})), kOut)), 1},
    {"fold-quantize", "transpose conv transpose",
     GRAPH(quantize(relu(to_channels_first(emit(
                        Conv{}, {to_channels_last(reals(o)),
                                 to_channels_last(weights(o, {3, 6, 2, 2})), o.constant({3})}))),
                    kOut)),
     1},
};

const Case kRefusals[] = {
    {"fuse-layer-norm", "not neighbours", GRAPH(standardized(x, {1, 3}))},
    {"scale-into-norm", "not per channel", GRAPH(standardized(x) * o.constant({5, 1}))},
    {"fuse-attention", "too few queries", GRAPH(attended(o, softmax, 1))},
    {"drop-identity", "it gives", GRAPH(o.input({4}) * o.graph->add_constant(f32({1, 1}, {1})))},
    {"divide-by-constant", "would round", GRAPH(unary(kFloor, x / 49))},
    {"divide-by-constant", "no reciprocal", GRAPH(tanh(o.conv(x, 3) / 0))},
    {"merge-casts", "changes numbers", GRAPH(cast(cast(x, kI32), kF32))},
    {"fuse-swish", "integer operator",
     GRAPH(through_float(std::vector{o.input({9}, {kI16, 0.001F, 0})}, kOut,
                         [](Values v) { return sigmoid_twice(v[0]); }))},
    {"transpose-into-weights", "between rows",
     GRAPH(matmul(reshape(move_axis(x, 1, 2), {10, 24}), o.constant({24, 3})))},
    {"fold-scale", "not per channel", GRAPH(o.conv(x, 5) * o.constant({5, 1}))},
    {"fold-scale", "not constant", GRAPH(matmul(x, o.input({4, 3})) * 3)},
    {"fold-shift", "other uses",
     [](Optimizer& o, Value x) {
       const Value y = o.conv(x, 3);
       return (y + 2) * y;
     }},
    {"pad-into-pool", "its own padding",
     GRAPH(emit(AveragePool{{{3, 3}}, Padding::same_upper()}, {pad_pixels(x)}))},
    {"fold-quantize", "mixes 8 and 16", GRAPH(quantize(reals(o) + reals(o), kWide))},
    {"fold-quantize", "more than 32 bits",
     GRAPH(quantize(dense(dequantize(o.input({2, 4000}, kWide)), weights(o, {3, 4000})), kWide))},
    {"fold-quantize", "not dequantized", GRAPH(quantize(reals(o) + x, kOut))},
};

Value build(const Case& c, Optimizer& o) { return c.build(o, o.input({2, 6, 5, 4})); }

TEST(Rules, FireAndKeepResults) {
  for (const Case& c : kRewrites) {
    SCOPED_TRACE(formatted("{}, case {}", c.rule, &c - kRewrites));
    Optimizer o;
    if (c.steps < 0) {
      o.check({build(c, o)});
    } else {
      o.run({build(c, o)});
      EXPECT_THAT(to_reals(o.after[0]),
                  ::testing::Pointwise(
                      ::testing::DoubleNear(1.01 * c.steps * o.after[0].type.element.scale()),
                      to_reals(o.before[0])));
    }
    EXPECT_GT(o.fired[c.rule], 0);
    EXPECT_EQ(o.operators(), c.outcome);
  }
}

TEST(Rules, SayWhyTheyDecline) {
  for (const Case& c : kRefusals) {
    SCOPED_TRACE(c.rule);
    Optimizer o;
    o.check({build(c, o)});
    EXPECT_EQ(o.fired[c.rule], 0);
    EXPECT_THAT(o.reasons[c.rule], ::testing::HasSubstr(c.outcome));
  }
}

TEST(Rules, AreAllTestedAndCanAllBeTurnedOff) {
  std::set<std::string> tested;
  for (const Case& c : kRewrites) {
    Optimizer o;
    o.options.disabled_rules = {c.rule};
    o.run({build(c, o)});
    EXPECT_EQ(o.fired[c.rule], 0) << c.rule;
    tested.insert(c.rule);
  }
  EXPECT_THAT(rule_names(), ::testing::UnorderedElementsAreArray(tested));
}

TEST(Rules, KeepPaddingThatIsNotZeroOrBeforeAMaximum) {
  Optimizer o;
  const Value x = o.input({1, 4, 4, 2});
  o.check({o.conv(pad_pixels(x, scalar_like(x, 1)), 3), emit(MaxPool{{{2, 2}}}, {pad_pixels(x)})});
  EXPECT_EQ(o.operators(), "pad conv pad max_pool");
}

TEST(Optimize, RefusesUnknownNames) {
  Graph graph;
  EXPECT_THAT([&] { optimize(graph, {.disabled_rules = {"all", "fuse-swich"}}); },
              fails_with("fuse-swich"));
}

TEST(Optimize, RemovesDeadCommonAndConstantCode) {
  Optimizer o;
  const Value x = o.input({4});
  tanh(x);
  o.check(
      {exp(x + sqrt(scalar_like(x, 2))), exp(x + sqrt(scalar_like(x, 2))), x, -o.constant({3})});
  EXPECT_EQ(o.operators(), "binary unary");
}

TEST(Optimize, RunsAndChecksRegisteredPasses) {
  const Pattern x;
  const Rule fuse = rule("fuse-rsqrt", 1 / unary(kSqrt, x), [=](Match& m) { return rsqrt(m[x]); });
  register_pass("own", [=](Graph& graph) { apply_rules(graph, {&fuse, 1}); });
  Optimizer o;
  const Value positive = exp(o.input({4}));
  o.check({scalar_like(positive, 1) / sqrt(positive)});
  EXPECT_EQ(o.operators(), "unary unary");

  register_pass("own", [](Graph& graph) { graph.add_output(graph.inputs()[0]); });
  EXPECT_THAT([&] { optimize(*o.graph); }, fails_with(R"(pass "own": it changed)"));
  register_pass("own", [](Graph& /*graph*/) {});
}

TEST(Optimize, DoesNotLoadWeights) {
  Optimizer o;
  const auto weights = Constant::lazy({kF32, {256, 3, 3, 256}}, Digest::unique(),
                                      []() -> Tensor { fail("the weights were loaded"); });
  const Value y = emit(Conv{}, {o.input({1, 3, 3, 256}), o.graph->add_constant(weights)});
  o.graph->add_output(y * o.constant({256}));
  optimize(*o.graph);
  EXPECT_EQ(o.operators(), "conv");
}

TEST(Optimize, FoldsWidelySharedConstantsInBoundedWork) {
  Optimizer o;
  int loads = 0;
  Value x = o.graph->add_constant(Constant::lazy({kF32, {512}}, Digest::unique(), [&] {
    ++loads;
    return f32({512}, {7});
  }));
  for (int i = 0; i < 5; ++i) x = slice(concat(std::vector(8, x), 0), 0, 1, 512);
  o.graph->add_output(x);
  optimize(*o.graph);
  EXPECT_TRUE(matches(o.graph->outputs()[0].constant()->load(), f32({512}, {7})));
  EXPECT_LT(loads, 1000);
}

TEST(Optimize, NamesAFusedNodeAfterItsConvolution) {
  Optimizer o;
  Value x = o.input({1, 2, 4, 4});
  const auto layer = [&](const char* name, const auto& build) {
    const Graph::Scope scope(*o.graph, std::make_shared<Origin>(Origin{{{name, ""}}}));
    x = build();
  };
  layer("pad", [&] { return pad(x, {0, 0, 1, 1}, {0, 0, 1, 1}); });
  layer("first", [&] { return o.conv_channels_first(x, 3); });
  layer("relu", [&] { return relu(x); });
  layer("second", [&] { return o.conv_channels_first(x, 3); });
  o.check({x});
  std::vector<std::string> names;
  for (const Node& node : o.graph->nodes()) {
    if (!node.as<Conv>()) continue;
    for (const Layer& source : node.origin()->layers) names.push_back(source.name);
  }
  EXPECT_THAT(names, ::testing::ElementsAre("first", "pad", "relu", "second"));
}

}  // namespace
}  // namespace twite::testing
