#include "formats/onnx/lower/common.h"

namespace twite::onnx {

ListArgument::ListArgument(Call& call, std::string_view attribute, size_t operand,
                           int64_t operand_since)
    : operand_(operand) {
  if (call.opset() < operand_since) attribute_ = call.integers(attribute);
}

std::vector<int64_t> ListArgument::values(In in) const {
  return in[operand_] ? known_integers(in[operand_]) : attribute_;
}

Dims axes_or_all(const Dims& axes, int rank) {
  if (axes.empty()) return Dims::range(0, rank);
  Dims result;
  for (const int64_t axis : axes) {
    require(!result.contains(normalize_axis(axis, rank)), "axes {} repeat", axes);
    result.push_back(normalize_axis(axis, rank));
  }
  return result;
}

Value integers(Graph& graph, const Shape& shape, std::span<const int64_t> values) {
  return graph.add_constant(Tensor::from_integers({DType::kI64, shape}, values));
}

Value iota(Graph& graph, int64_t size, int axis, int rank, int64_t step) {
  const Type type{DType::kI64, Dims::filled(rank, 1).with(axis, size)};
  type.check();
  checked_mul(size, step);
  const Digest source = Digest().with("iota").with(to_string(type)).with(step);
  return graph.add_constant(Constant::lazy(type, source, [type, step] {
    Tensor tensor(type);
    int64_t index = 0;
    for (int64_t& value : tensor.as<int64_t>()) value = index++ * step;
    return tensor;
  }));
}

Value widen(Value x) {
  return x.dtype() == DType::kF16 || x.dtype() == DType::kBF16 ? cast(x, DType::kF32) : x;
}

Value per_channel(Value x, Value like) {
  Shape shape = x.shape();
  while (shape.size() < like.rank() - 1) shape.push_back(1);
  return reshape(x, shape);
}

Value compare(Relation relation, Value a, double b) {
  return compare(relation, a, scalar_like(a, b));
}

Value gather(Value data, Value indices, int axis, int batch_dims) {
  return emit(ops::Gather{axis, batch_dims}, {data, indices});
}

}  // namespace twite::onnx
