#include "formats/builders.h"

namespace twite {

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

Value compare(ops::Compare::Relation relation, Value a, double b) {
  return compare(relation, a, scalar_like(a, b));
}

Value gather(Value data, Value indices, int axis, int batch_dims) {
  return emit(ops::Gather{axis, batch_dims}, {data, indices});
}

}  // namespace twite
