// Operators that write elements by position.
#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

using Combine = ops::Scatter::Combine;

Value scatter_mean(Value data, Value indices, Value updates) {
  const auto total = [&](Value first, Value others) {
    return emit(ops::Scatter{Combine::kAdd}, {first, indices, others});
  };
  const DType dtype = data.dtype();
  const DType wide = is_float(dtype) ? DType::kF64 : dtype == DType::kU64 ? dtype : DType::kI64;
  data = cast(data, wide);
  updates = cast(updates, wide);
  const Value one = scalar_like(data, 1);
  const Value count = total(broadcast(one, data.shape()), broadcast(one, updates.shape()));
  return cast(binary(is_float(dtype) ? Fn2::kDiv : Fn2::kFloorDiv, total(data, updates), count),
              dtype);
}

// Scatters with the node's reduction.
class Writer {
 public:
  explicit Writer(Call& call)
      : reduction_(call.choice<int>("reduction", {"none", "add", "mul", "min", "max", "mean"})) {}

  Value operator()(Value data, Value indices, Value updates) const {
    if (reduction_ == kMean) return scatter_mean(data, indices, updates);
    return emit(ops::Scatter{static_cast<Combine>(reduction_)}, {data, indices, updates});
  }

 private:
  static constexpr int kMean = 5;  // The others are in the order of Combine.

  int reduction_;
};

Lowering scatter_elements(Call& call) {
  return [write = Writer(call), axis = call.integer("axis", 0)](In in) {
    const Shape& shape = in[0].shape();
    require(in[1].shape() == in[2].shape(), "indices {} and updates {} differ in shape",
            in[1].shape(), in[2].shape());
    const Value offsets = element_offsets(shape, in[1], normalize_axis(axis, shape.size()));
    return reshape(write(reshape(in[0], {-1}), unsqueeze(offsets, {-1}), in[2]), shape);
  };
}

// (cache [B, ..., T, ...], update [B, ..., S, ...], starts [B] if any)
Lowering tensor_scatter(Call& call) {
  return [listed = call.integer("axis", -2),
          circular = call.choice<bool>("mode", {"linear", "circular"})](In in) {
    const Shape& cache = in[0].shape();
    const int axis = normalize_axis(listed, cache.size());
    const int64_t length = in[1].dim(axis);
    require(axis > 0 && length <= cache[axis] && in[1].shape() == cache.with(axis, length),
            "update {} does not fit cache {} along axis {}", in[1].shape(), cache, axis);
    Value step = iota(in.graph, length, axis, axis + 1);
    if (in[2]) step = step + reshape(in[2], Dims::filled(axis + 1, 1).with(0, cache[0]));
    if (circular) {
      step = binary(Fn2::kFloorMod, step, scalar_like(step, static_cast<double>(cache[axis])));
    }
    const Shape rows = cache.slice(0, axis + 1);
    const Value offsets = element_offsets(rows, broadcast(step, rows.with(axis, length)), axis);
    const Value flat = reshape(in[0], Shape{rows.product()}.joined(cache.slice(axis + 1)));
    return reshape(emit(ops::Scatter{}, {flat, unsqueeze(offsets, {-1}), in[1]}), cache);
  };
}

}  // namespace

void add_scattering(Operators& table) {
  table.add("Scatter", 3, scatter_elements);
  table.add("ScatterElements", 3, scatter_elements);
  table.add("ScatterND", 3, [](Call& call) -> Lowering {
    return [write = Writer(call)](In in) { return write(in[0], in[1], in[2]); };
  });
  table.add("TensorScatter", 3, tensor_scatter);
}

}  // namespace twite::onnx
