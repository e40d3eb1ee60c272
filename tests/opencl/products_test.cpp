// Convolutions and matrix products on the device, against the reference.
#include <cmath>

#include "opencl/trial.h"

namespace twite::testing {
namespace {

using enum DType;

struct Numbers {
  DType input, weights, result;
  bool is_quantized = false;  // The operands, and a result of up to 16 bits.
  bool is_constant = true;    // The weights and the bias.
};

constexpr Numbers kFloats = {kF32, kF32, kF32};
constexpr Numbers kEveryKind[] = {
    kFloats,
    {kF32, kF32, kF32, false, false},
    {kF16, kF16, kF16},
    {kBF16, kBF16, kBF16, false, false},
    {kI8, kI8, kI8, true},
    {kU8, kU8, kU8, true},
    {kU8, kI8, kF32, true},
    {kI8, kU8, kI32, true},
    {kU8, kI8, kI8, true, false},
    {kI16, kI8, kI16, true},
    {kI32, kI32, kI32, false, false},
    {kI64, kI64, kI64},
};

class ProductTrial : public DeviceTrial {
 public:
  ProductTrial(int seed, const Numbers& numbers) : DeviceTrial(seed), numbers_(numbers) {}

  template <class Op>
  Value convolution(int rank, int64_t groups, int64_t inputs, int64_t outputs) {
    Op op{.padding = Padding::of({}, {}), .groups = groups};
    Shape image{integer(1, 2)}, filter{groups * outputs};
    for (int axis = 0; axis < rank; ++axis) {
      filter.push_back(integer(axis == 0 ? 2 : 1, 3));
      image.push_back(integer(5, rank == 3 ? 6 : 13));
      op.window.strides.push_back(integer(1, 3));
      op.window.dilations.push_back(integer(1, 2));
      op.padding.before.push_back(integer(0, 2));
      op.padding.after.push_back(integer(0, 2));
    }
    return product(op, image.joined({groups * inputs}), filter.joined({inputs}), 0);
  }

  Value matmul(const Shape& a, const Shape& b, bool transpose_b) {
    return product(ops::MatMul{.transpose_b = transpose_b}, a, b, b.size() - 1 - transpose_b);
  }

  void expect(Value y) {
    DeviceTrial::expect(y, "gemm", size_of(numbers_.result) == 2 ? 2e-2 : 1e-4);
  }

 private:
  template <class Op>
  Value product(Op op, const Shape& a, const Shape& b, int axis) {
    Element x = numbers_.input, weights = numbers_.weights;
    op.output = numbers_.result;
    if (numbers_.is_quantized) {
      x = quantized(x.dtype(), 0.02);
      Quantization quantization{.axis = axis};
      const bool is_symmetric = chance(0.5);
      for (int64_t c = pick<int64_t>({1, b[axis]}); c > 0; --c) {
        quantization.scales.push_back(static_cast<float>(real(0.005, 0.01)));
        const int64_t zero = lowest(weights.dtype()) + (is_symmetric ? 128 : integer(0, 255));
        quantization.zero_points.push_back(static_cast<int32_t>(zero));
      }
      weights = Element(weights.dtype(), quantization);
      const double scale = 0.05 * std::sqrt(b.product() / b[axis]);
      if (size_of(numbers_.result) <= 2) op.output = quantized(numbers_.result, scale);
    }
    if (is_float(numbers_.result) || op.output->is_quantized()) {
      op.clamp = pick<Clamp>({{}, Clamp::relu(), {-1, 2}});
    }
    const auto operand = [&](const Element& element, const Shape& sizes) {
      return numbers_.is_constant ? constant(element, sizes) : input(element, sizes);
    };
    std::vector<Value> operands = {input(x, a), operand(weights, b)};
    if (chance(0.7)) operands.push_back(operand(is_float(x.dtype()) ? x : kI32, {b[axis]}));
    return emit(op, operands);
  }

  Numbers numbers_;
};

TEST(DeviceProducts, ConvolutionsTakeEveryKindOfNumber) {
  int seed = 0;
  for (const Numbers& numbers : kEveryKind) {
    ProductTrial trial(seed++, numbers);
    const int64_t groups = trial.pick({1, 1, 3});
    trial.expect(
        trial.convolution<ops::Conv>(1 + seed % 3, groups, 1 + trial.channels(), trial.channels()));
  }
}

TEST(DeviceProducts, TransposedConvolutionsMatchTheReference) {
  for (const int kind : {0, 1, 2, 5, 8}) {
    ProductTrial trial(kind, kEveryKind[kind]);
    trial.expect(trial.convolution<ops::TransposedConv>(1 + (kind + kind / 5) % 3, 1 + kind % 2,
                                                        trial.integer(1, 9), trial.integer(1, 9)));
  }
}

TEST(DeviceProducts, BatchesOfMatricesBroadcast) {
  for (const int kind : {0, 1, 3, 4, 8}) {
    ProductTrial trial(kind, kEveryKind[kind]);
    const int64_t m = trial.integer(1, 40), n = 4 * trial.integer(1, 9), k = trial.channels();
    const bool transpose_b = kind > 2;
    const Shape b = transpose_b ? Shape{2, 1, n, k} : Shape{2, 1, k, n};
    trial.expect(trial.matmul({3, m, k}, b, transpose_b));
  }
}

TEST(DeviceProducts, VectorsMatchTheReference) {
  for (const int kind : {0, 1, 5}) {
    ProductTrial trial(kind, kEveryKind[kind]);
    const int64_t k = trial.integer(900, 2000);
    trial.expect(trial.matmul({1, k}, {trial.integer(30, 200), k}, true));
  }
}

// A GPU compiles quickly enough to try them all.
TEST(DeviceProducts, TilingsAgreeAndFuseTheirTails) {
  for (int variant = 0; variant < 24; variant += std::getenv("ALL") ? 1 : 2) {
    ProductTrial trial(variant, variant % 3 == 2 ? kEveryKind[5] : kFloats);
    trial.variant = variant;
    const Value y =
        trial.convolution<ops::Conv>(2, 1, 4 * trial.integer(10, 30), 4 * trial.integer(5, 40));
    trial.expect(
        emit(ops::Binary{ops::Binary::Function::kAdd}, {y, trial.input(y.element(), y.shape())}));
  }
}

TEST(DeviceProducts, SumsMayOutgrow32Bits) {
  for (const auto& [depth, bias] : {std::pair{40000, 0}, {100, INT32_MAX}}) {
    DeviceTrial trial(depth);
    const auto full = [](const Type& type, int64_t value) {
      return Tensor::from_integers(type, std::vector<int64_t>(type.elements(), value));
    };
    const Element bytes(kU8, 1, 0);
    const Value x = trial.input(full({bytes, {2, depth}}, 255));
    const Value weights = trial.graph->add_constant(full({bytes, {3, depth}}, 254));
    const Value biases = trial.graph->add_constant(full({kI32, {3}}, bias));
    trial.expect(emit(ops::MatMul{.transpose_b = true, .output = kF32}, {x, weights, biases}),
                 "gemm", 0);
  }
}

}  // namespace
}  // namespace twite::testing
