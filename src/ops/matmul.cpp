#include "twite/ops/matmul.h"

#include "base/scratch.h"
#include "ops/products.h"
#include "ops/rows.h"
#include "twite/ops/movement.h"

namespace twite {
namespace ops {
namespace {

Shape batch_of(const Shape& shape) { return shape.slice(0, shape.size() - 2); }

}  // namespace

void MatMul::describe(Attributes& attributes) const {
  attributes("transpose_b", transpose_b, false)("clamp", clamp, {})("output", output);
}

Type MatMul::infer(Types in) const {
  const Shape& a = in[0].shape;
  const Shape& b = in[1].shape;
  const int column_axis = b.size() - (transpose_b ? 2 : 1);
  require(a.size() >= 2 && b.size() >= 2 && a.back() == b[b.size() - (transpose_b ? 1 : 2)],
          "{} cannot be multiplied by {}{}", a, b, transpose_b ? " transposed" : "");
  return {product_element(in, column_axis, clamp, output),
          broadcast_shapes(batch_of(a), batch_of(b)).joined({a[a.size() - 2], b[column_axis]})};
}

int64_t MatMul::multiply_adds(Types in, const Type& result) const {
  return checked_mul(result.elements(), in[0].shape.back());
}

void MatMul::reference(Inputs in, Outputs out) const {
  const Shape batch = batch_of(out[0].shape());
  const int64_t m = out[0].shape()[batch.size()];
  const int64_t n = out[0].shape().back();
  const int64_t k = in[0].shape().back();
  const auto strides = [&](size_t i) { return broadcast_strides(batch_of(in[i].shape()), batch); };
  with_number_type(in[0].dtype(), [&]<class T>(T) {
    const Scratch<T> a(m * k);
    const Scratch<T> column(k);
    const Scratch<T> sums(m);
    for (Rows matrices(batch, {strides(0), strides(1)}, 1); matrices; ++matrices) {
      load_centred<T>(in[0], {matrices.run(0).offset * m * k}, a);
      const int64_t b = matrices.run(1).offset * k * n;
      for (int64_t j = 0; j < n; ++j) {
        load_centred<T>(in[1], transpose_b ? Run{b + j * k} : Run{b + j, n}, column, j);
        for (int64_t i = 0; i < m; ++i) sums[i] = dot(a.data() + i * k, column.data(), k);
        finish_channel(sums, j, clamp, in, out[0], {matrices.position() * m * n + j, n});
      }
    }
  });
}

}  // namespace ops

Value matmul(Value a, Value b, const std::optional<Element>& output) {
  const bool row = a.rank() == 1;
  const bool column = b.rank() == 1;
  Value product = emit(ops::MatMul{.output = output},
                       {row ? unsqueeze(a, {0}) : a, column ? unsqueeze(b, {1}) : b});
  if (row) product = squeeze(product, {-2});
  return column ? squeeze(product, {-1}) : product;
}

Value dense(Value x, Value weights, Value bias) {
  return emit(ops::MatMul{.transpose_b = true}, {x, weights, bias});
}

}  // namespace twite
