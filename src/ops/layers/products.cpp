#include "ops/layers/products.h"

#include "twite/ops.h"

namespace twite {
namespace {

Value scaled(Value x, float factor) {
  if (factor == 1) return x;
  return is_float(x.dtype()) ? x * factor : cast(cast(x, DType::kF64) * factor, x.dtype());
}

}  // namespace

Value Gemm::operator()(Value a, Value b, Value c) const {
  require(a.rank() > 0 && b.rank() == 2, "the second factor must be a matrix");
  if (transpose_a && a.rank() > 1) a = move_axis(a, -1, -2);
  c = c && beta != 0 ? scaled(c, beta) : Value();
  const int64_t columns = b.dim(transpose_b ? 0 : 1);
  const bool is_bias =
      c && alpha == 1 && (c.shape() == Shape{columns} || c.shape() == Shape{1, columns});
  const Value rows = a.rank() == 1 ? unsqueeze(a, {0}) : a;
  const Value product = emit(ops::MatMul{.transpose_b = transpose_b},
                             {rows, b, is_bias ? reshape(c, {columns}) : Value()});
  const Value y = scaled(reshape(product, a.shape().with(a.rank() - 1, columns)), alpha);
  return c && !is_bias ? y + c : y;
}

std::function<Value(Value)> integer_dense(const Element& input, const std::vector<Value>& parts,
                                          bool negates_first) {
  if (input.dtype() != DType::kI8) return {};
  std::vector<Value> matrices;
  std::vector<double> scales;
  for (const Value part : parts) {
    const Element& element = part.element();
    if (element.dtype() != DType::kI8 || !element.is_quantized() || part.rank() != 2) return {};
    if (element.per_axis() && element.quantization()->axis != 0) return {};
    const double sign = negates_first && matrices.empty() ? -1 : 1;
    for (int64_t row = 0; row < part.dim(0); ++row) {
      if (element.zero_point(row) != 0) return {};
      scales.push_back(sign * input.scale() * element.scale(row));
    }
    matrices.push_back(bitcast(part, DType::kI8));
  }
  const Value weights = concat(matrices, 0);
  Graph& graph = weights.graph();
  const Value factors =
      graph.add_constant(Tensor::from_reals({DType::kF32, {weights.dim(0)}}, scales));
  return [=, &graph](Value x) {
    Value sums = bitcast(quantize(x, input), {DType::kI8, 1, input.zero_point()});
    {
      const Graph::Scope tuned(graph, std::make_shared<Origin>(Origin{graph.origin()->layers}));
      sums = emit(ops::MatMul{.transpose_b = true, .output = DType::kI32}, {sums, weights});
    }
    return cast(sums, DType::kF32) * factors;
  };
}

}  // namespace twite
