// The products that have weights in a form of their own, against the reference.
#include <cmath>

#include "backends/cpu/operators.h"
#include "base/buffer.h"
#include "cpu/trial.h"

namespace twite::testing {
namespace {

using enum DType;

TEST(CpuDense, KeepsDequantizedBytesCompressed) {
  for_each_trial(30, [](Trial& t) {
    const int64_t depth = t.integer(91, 200), channels = t.integer(91, t.large ? 600 : 150);
    const bool transposed = t.chance(0.5);
    const DType dtype = t.pick({kI8, kU8});
    Quantization quantization{.axis = transposed ? 0 : 1};
    for (int64_t c = t.chance(0.5) ? 1 : channels; c > 0; --c) {
      quantization.scales.push_back(0.001F * static_cast<float>(t.integer(1, 9)));
      quantization.zero_points.push_back(static_cast<int32_t>(t.integer(0, 127)));
    }
    const Value weights = dequantize(t.constant(
        {dtype, quantization}, transposed ? Shape{channels, depth} : Shape{depth, channels}));
    const Value y =
        emit(ops::MatMul{transposed, t.chance(0.5) ? Clamp::relu() : Clamp{}},
             {t.input(kF32, {t.integer(1, 4), depth}), t.graph->add_constant(weights.constant()),
              t.chance(0.5) ? t.constant(kF32, {channels}) : Value()});
    const Value fused = t.chance(0.5) ? y + t.input(kF32, y.shape()) : y;
    t.graph->erase(*weights.producer());
    t.expect(fused, "gemv_w8");
  });
}

TEST(CpuDense, KeepsBlocksCompressed) {
  for_each_trial(30, [](Trial& t) {
    const int64_t bits = t.pick({4, 8}), channels = t.integer(171, t.large ? 600 : 220);
    const Shape shape = {channels, t.integer(3, 5), t.pick({16, 17, 32})};
    std::vector<double> table;
    for (int i = 0; i < 256; ++i) table.push_back(i % (1 << bits));
    const Value codes =
        emit(ops::Gather{}, {t.graph->add_constant(Tensor::from_reals({kF32, {256}}, table)),
                             cast(t.constant(kU8, shape), kI32)});
    const Value zeros = t.chance(0.5) ? scalar_like(codes, 8) : t.constant(kF32, shape.with(2, 1));
    const Value weights =
        reshape((codes - zeros) * t.constant(kF32, shape.with(2, 1)), {channels, -1});
    t.expect(emit(ops::MatMul{.transpose_b = true},
                  {t.input(kF32, {t.integer(1, 4), weights.dim(1)}), weights}),
             formatted("gemv_w{}", bits));
  });
}

// Only some processors would choose the paired kernels, so their step is made here. Every element
// must be nearly as close to the exact one as the sizes of its own terms allow.
void expect_paired(Trial& t, const Tensor& x, const Tensor& weights) {
  const int64_t rows = x.shape()[0], depth = x.shape()[1], channels = weights.shape()[1];
  const Value bias = t.constant(kF32, {channels}) * 1e-12, matrix = t.graph->add_constant(weights);
  const Value y = t.chance(0.5) ? emit(ops::MatMul{}, {t.input(x), matrix, bias})
                                : emit(ops::MatMul{.transpose_b = true},
                                       {t.input(x), transpose(matrix, {1, 0}), bias});
  t.graph->add_output(y);
  const Tensor want = run_plain(t.graph, t.inputs).front();
  const float *a = x.as<float>().data(), *w = weights.as<float>().data();
  std::vector<double> sizes(rows * channels, 1e-12);
  for (int64_t i = 0; i < rows * channels; ++i) {
    double size = 0;
    for (int64_t k = 0; k < depth; ++k)
      size += __builtin_fabsf(a[i / channels * depth + k] * w[k * channels + i % channels]);
    sizes[i] += size;
  }
  for (const Isa isa : tested_isas()) {
    WeightCache cache;
    Lowering lowering{cache, static_cast<int>(t.integer(1, 3))};
    const Step step = cpu::kPairedProduct.configure(*y.producer(), lowering, isa);
    ThreadPool pool(lowering.threads);
    const Buffer scratch(step.scratch_bytes);
    const Tensor got(y.type());
    step.run({&x.data, &got.data, scratch.data(), pool});
    const float *found = got.as<float>().data(), *exact = want.as<float>().data();
    for (int64_t i = 0; i < rows * channels; ++i) {
      const bool same = found[i] == exact[i] || (std::isnan(found[i]) && std::isnan(exact[i]));
      if (same || (std::isfinite(exact[i]) && std::abs(found[i] - exact[i]) <= 2e-6 * sizes[i]))
        continue;
      FAIL() << name(isa) << ", element " << i << ": " << found[i] << " is not " << exact[i];
    }
  }
}

void for_each_product(int count,
                      const std::function<void(Trial&, Tensor& x, Tensor& weights)>& edit) {
  for_each_trial(count, [&](Trial& t) {
    const int64_t depth = t.pick({96, 380, 770}) + t.integer(0, 20);
    Tensor x = t.tensor({kF32, {t.large ? 170 : t.integer(1, 20), depth}}, t.pick({-1, 0}), 1);
    Tensor weights = t.tensor({kF32, {depth, t.integer(16, t.large ? 20 : 70)}}, -1, 1);
    edit(t, x, weights);
    expect_paired(t, x, weights);
  });
}

TEST(CpuDense, PairsTerms) {
  for_each_product(20, [](Trial&, Tensor&, Tensor&) {});
}

TEST(CpuDense, PairsTermsOfAnyScale) {
  for_each_product(8, [](Trial& t, Tensor& x, Tensor& weights) {
    const auto scales = [&](int64_t count) {
      std::vector<float> result(count);
      for (float& scale : result) scale = std::pow(3.0F, static_cast<float>(t.integer(-9, 9)));
      return result;
    };
    const auto rows = scales(x.shape()[0]), steps = scales(x.shape()[1]),
               columns = scales(weights.shape()[1]);
    for (size_t i = 0; float& a : x.as<float>())
      a *= rows[i / steps.size()] / steps[i % steps.size()], ++i;
    for (size_t i = 0; float& w : weights.as<float>())
      w *= steps[i / columns.size()] * columns[i % columns.size()], ++i;
  });
}

TEST(CpuDense, PairsNothingSparseOrInfinite) {
  for_each_product(8, [](Trial& t, Tensor& x, Tensor& weights) {
    const int64_t depth = x.shape()[1], channels = weights.shape()[1];
    for (int64_t k = 0; k < depth; ++k) {
      weights.as<float>()[k * channels] = 0;
      weights.as<float>()[k * channels + channels - 1] = k == 5 ? 1 : 0;
      x.as<float>()[k] = 0;
    }
    for (int64_t row = 0; row < x.shape()[0]; ++row) x.as<float>()[row * depth + 5] *= 1e-9F;
    x.as<float>().back() = t.pick({INFINITY, NAN});
  });
}

TEST(CpuDense, PairedStepsFuseWhatFollows) {
  for_each_trial(4, [](Trial& t) {
    const int64_t depth = t.integer(256, 400), channels = t.integer(256, 300);
    const Value y = emit(ops::Conv{.clamp = Clamp::relu()},
                         {t.input(kF32, {1, 5, 13, depth}),
                          t.constant(kF32, {channels, 1, 1, depth}), t.constant(kF32, {channels})});
    t.expect(unary(ops::Unary::Function::kGelu, y + t.input(kF32, y.shape())),
             cpu::kPairedProduct.accepts(*y.producer()) ? "paired" : "gemm");
  });
}

}  // namespace
}  // namespace twite::testing
