// Convolutions and matrix products on the device, against the reference.
#include <cmath>

#include "opencl/trial.h"
#include "twite/devices.h"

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

// Runs `body` on each of these kinds of number: once on a CPU, whose driver compiles slowly, and
// elsewhere in several tilings.
void for_each_kind(std::initializer_list<int> kinds,
                   const std::function<void(ProductTrial&)>& body) {
  const int rounds = devices().at(0).kind == DeviceKind::kCpu ? 1 : 4;
  for (int round = 0, seed = 0; round < rounds; ++round) {
    for (const int kind : kinds) {
      ProductTrial trial(seed++, kEveryKind[kind]);
      trial.variant = round * 3;
      body(trial);
    }
  }
}

TEST(DeviceProducts, ConvolutionsTakeEveryKindOfNumber) {
  int rank = 0;
  for_each_kind({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, [&](ProductTrial& trial) {
    rank = rank % 3 + 1;
    const int64_t groups = trial.pick({1, 1, 3}), inputs = 1 + trial.channels();
    trial.expect(trial.convolution<ops::Conv>(rank, groups, inputs, trial.channels()));
  });
}

TEST(DeviceProducts, TransposedConvolutionsMatchTheReference) {
  int rank = 0;
  for_each_kind({0, 1, 5, 2}, [&](ProductTrial& trial) {
    rank = rank % 3 + 1;
    const int64_t groups = trial.integer(1, 2), inputs = trial.integer(1, 9);
    trial.expect(trial.convolution<ops::TransposedConv>(rank, groups, inputs, trial.integer(1, 9)));
  });
}

TEST(DeviceProducts, BatchesOfMatricesBroadcast) {
  bool transpose_b = false;
  for_each_kind({0, 1, 1, 4, 8}, [&](ProductTrial& trial) {
    transpose_b = !transpose_b;
    const int64_t m = trial.integer(1, 40), n = 4 * trial.integer(1, 9), k = trial.channels();
    trial.expect(
        trial.matmul({3, m, k}, transpose_b ? Shape{2, 1, n, k} : Shape{2, 1, k, n}, transpose_b));
  });
}

TEST(DeviceProducts, VectorsShareTheirDepth) {
  for_each_kind({0, 1, 5}, [](ProductTrial& trial) {
    const int64_t k = trial.integer(900, 2000);
    ++trial.variant;  // A CPU's first choice shares nothing.
    trial.expect(trial.matmul({1, k}, {trial.integer(30, 200), k}, true));
  });
}

TEST(DeviceProducts, TilingsAgreeAndFuseTheirTails) {
  int variant = 0;
  for_each_kind({0, 0, 5, 0, 0, 4, 0, 0}, [&](ProductTrial& trial) {
    trial.variant = variant += 5;
    const int64_t inputs = 4 * trial.integer(10, 30), outputs = 4 * trial.integer(5, 20);
    const Value y = trial.convolution<ops::Conv>(2, 1, inputs, outputs);
    trial.expect(y + trial.input(y.element(), y.shape()));
  });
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
