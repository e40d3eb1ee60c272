#include "backends/opencl/product_weights.h"

#include <cstring>

namespace twite::opencl {
namespace {

// Quads sum inputs as they are stored. A column starts from what takes their zero point out.
Operand input_offsets(StepBuilder& step, const Product& product, int64_t count) {
  const Value weights = product.node.operand(1);
  const int32_t zero = product.node.operand(0).element().zero_point();
  const auto compute = [&](std::byte* table) {
    const std::vector<int64_t> values = to_integers(weights.constant()->load());
    std::vector<uint32_t> offsets(count);
    for_each_weight(product, [&](int64_t set, int64_t /*k*/, int64_t column, int64_t index) {
      const int64_t channel = set * product.columns + column;
      offsets[channel] -=
          static_cast<uint32_t>(zero * (values[index] - weights.element().zero_point(channel)));
    });
    std::memcpy(table, offsets.data(), offsets.size() * sizeof(uint32_t));
  };
  const Digest key = key_of(product, "gemm offsets").with(to_string(weights.element())).with(zero);
  return step.weights(DType::kU32, count, key, compute);
}

}  // namespace

bool takes_quads(const Product& product) {
  const Value input = product.node.operand(0), weights = product.node.operand(1);
  return size_of(input.dtype()) == 1 && size_of(weights.dtype()) == 1 && weights.constant() &&
         product.sum_dtype() == DType::kU32 && !product.transposed &&
         product.weight_sets == product.groups;
}

int32_t sign_shift(const Product& product) {
  return is_unsigned(product.node.operand(1).dtype()) ? 128 : 0;
}

Digest key_of(const Product& product, std::string_view purpose) {
  const Digest& weights = product.node.operand(1).constant()->digest();
  return weights.with(purpose).with(product.weight_sets).with(product.depth_first);
}

void add_zero_points(StepBuilder& step, Kernel& kernel, const Product& product, bool quads) {
  kernel.integer("INPUT_ZERO", product.node.operand(0).element().zero_point());
  std::vector<int32_t> zeros(product.node.result().dim(-1) + 3);
  for (int64_t c = 0; c < std::ssize(zeros) - 3; ++c) {
    zeros[c] = product.node.operand(1).element().zero_point(c) - (quads ? sign_shift(product) : 0);
  }
  if (std::ranges::count(zeros, 0) != std::ssize(zeros))
    kernel.read("WEIGHT_ZEROS", step.table(zeros));
  if (quads) kernel.read("OFFSETS", input_offsets(step, product, std::ssize(zeros)));
}

}  // namespace twite::opencl
