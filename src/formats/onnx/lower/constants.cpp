// Operators whose results follow from attributes, shapes and a few scalars.
#include <cmath>

#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

Constant::Ptr read_value(Call& call) {
  const auto of = [](DType dtype, const auto& values, bool is_list) {
    const Shape shape = is_list ? Shape{std::ssize(values)} : Shape{};
    return Constant::of(Tensor::copy_of({{dtype, shape}, values.data()}));
  };
  if (call.has("value_int")) return of(DType::kI64, std::array{call.integer("value_int")}, false);
  if (call.has("value_ints")) return of(DType::kI64, call.integers("value_ints"), true);
  if (call.has("value_float")) return of(DType::kF32, std::array{call.real("value_float")}, false);
  if (call.has("value_floats")) return of(DType::kF32, call.reals("value_floats"), true);
  if (call.has("value_string") || call.has("value_strings")) {
    unsupported("data type string is not supported");
  }
  return call.tensor(call.has("sparse_value") ? "sparse_value" : "value");
}

Lowering constant(Call& call) {
  return [value = read_value(call)](In in) { return in.graph.add_constant(value); };
}

Lowering constant_of_shape(Call& call) {
  const auto fill =
      call.has("value") ? call.tensor("value") : Constant::of(Tensor::zeros({DType::kF32}));
  return
      [=](In in) { return broadcast(reshape(in.graph.add_constant(fill), {}), known_dims(in[0])); };
}

Lowering shape(Call& call) {
  return [start = call.integer("start", 0), end = call.integer("end", kMaxRank)](In in) {
    const int64_t rank = in[0].rank();
    const auto position = [&](int64_t axis) {
      return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
    };
    const Dims dims =
        in[0].shape().slice(position(start), std::max(position(start), position(end)));
    return integers(in.graph, {dims.size()}, dims);
  };
}

Value range(In in) {
  need({in[0], in[1], in[2]});
  const double delta = known_real(in[2]);
  require(delta != 0, "the step is zero");
  // The difference is taken first, which keeps it exact between large integers.
  const Value start = reshape(widen(in[0]), {});
  const double span = is_integer(start.dtype())
                          ? known_real(cast(in[1], DType::kI64) - cast(start, DType::kI64))
                          : known_real(in[1]) - known_real(in[0]);
  const double count = std::max(std::ceil(span / delta), 0.0);
  require(count <= kMaxTensorBytes, "a range of {} elements is too long", count);
  const Value steps = cast(iota(in.graph, static_cast<int64_t>(count)), start.dtype());
  return cast(steps * reshape(widen(in[2]), {}) + start, in[0].dtype());
}

Lowering eye_like(Call& call) {
  return [dtype = call.dtype("dtype"), k = call.integer("k", 0)](In in) {
    require(in[0].rank() == 2, "the input must be a matrix");
    const Value diagonal = iota(in.graph, in[0].dim(1), 1, 2) - iota(in.graph, in[0].dim(0), 0, 2);
    return cast(compare(Relation::kEqual, diagonal, static_cast<double>(k)),
                dtype == DType::kUnknown ? in[0].dtype() : dtype);
  };
}

}  // namespace

void add_constants(Operators& table) {
  table.add("Constant", 0, constant);
  table.add("ConstantOfShape", 1, constant_of_shape);
  table.add("EyeLike", 1, eye_like);
  table.add("Range", 3, [](Call& call) {
    call.ignore({"stash_type"});
    return range;
  });
  table.add("Shape", 1, shape);
  table.add("Size", 1, [](In in) { return integers(in.graph, {}, Dims{in[0].shape().product()}); });
}

}  // namespace twite::onnx
