// Operators that write, or that accumulate, at positions computed by the model.
#include <limits>

#include "formats/tflite/builders.h"

namespace twite::tflite {
namespace {

using Combine = ops::Scatter::Combine;

// Scatters into a tensor of `shape` that starts as `initial` throughout.
Value scatter_over(Value initial, const Shape& shape, Combine combine, Value indices,
                   Value updates) {
  return emit(ops::Scatter{combine}, {broadcast(initial, shape), indices, updates});
}

// (indices, updates, shape)
Value scatter_nd(const Operation& op) {
  const Value updates = stored_numbers(op[1]);
  return scatter_over(scalar_like(updates, 0), known_dims(op[2]),
                      updates.dtype() == DType::kBool ? Combine::kMax : Combine::kAdd, op[0],
                      updates);
}

// (indices, shape, values, default). A scalar or a vector of indices has one coordinate each.
Value sparse_to_dense(const Operation& op) {
  const Value indices = op[0].rank() < 2 ? reshape(op[0], {-1, 1}) : op[0];
  return scatter_over(reshape(stored_numbers(op[3]), {}), known_dims(op[1]), Combine::kReplace,
                      indices, broadcast(stored_numbers(op[2]), {indices.dim(0)}));
}

// What a segment without members holds.
Value identity_of(Combine combine, Value like) {
  const DType dtype = like.dtype();
  const double most =
      is_float(dtype) ? std::numeric_limits<float>::max() : static_cast<double>(highest(dtype));
  if (combine == Combine::kMin) return scalar_like(like, most);
  if (combine == Combine::kMax) return scalar_like(like, is_float(dtype) ? -most : -most - 1);
  return scalar_like(like, combine == Combine::kMul ? 1 : 0);
}

// Members with a negative id go to an extra segment in front, which is dropped.
Value segments(Combine combine, Value data, Value ids, int64_t count) {
  require(count >= 0, "the number of segments, {}, is negative", count);
  const Shape shape = Shape{checked_add(count, 1)}.joined(data.shape().slice(ids.rank()));
  const Value rows = cast(maximum(ids, scalar_like(ids, -1)), DType::kI64) + 1;
  return slice(
      scatter_over(identity_of(combine, data), shape, combine, unsqueeze(rows, {-1}), data), 0, 1,
      count);
}

// (data, ids, count)
template <Combine kCombine>
Value unsorted_segments(const Operation& op) {
  return segments(kCombine, op[0], op[1], known_integer(op[2]));
}

// (data, ids). Only the largest id decides a shape, so only it makes another plan.
Value segment_sum(const Operation& op) {
  if (op[1].type().elements() == 0) return segments(Combine::kAdd, op[0], op[1], 0);
  return once_sized({op[0], op[1], reduce(ops::Reduce::Function::kMax, op[1], {0})}, [](Values in) {
    return segments(Combine::kAdd, in[0], in[1], checked_add(known_integer(in[2]), 1));
  });
}

// (ids, their positions in a sparse tensor, its shape, weights, table): combines the weighted rows
// of the table along the sparse tensor's last axis.
Value embedding_lookup_sparse(const Operation& op) {
  const Shape sparse = known_dims(op[2]);
  require(!sparse.empty() && op[1].shape() == Shape{op[0].dim(0), sparse.size()},
          "the positions {} do not suit {} ids in {}", op[1].shape(), op[0].dim(0), sparse);
  const Shape bags = Shape{1}.joined(sparse.slice(0, sparse.size() - 1));
  const Value places = pad(op[1], {0, 1}, {0, -1});  // Led by a zero, in case there is one bag.
  const auto totals = [&](Value x) {
    const Shape shape = bags.joined(x.shape().slice(1));
    return squeeze(scatter_over(scalar_like(x, 0), shape, Combine::kAdd, places, x), {0});
  };
  const Value weights = unsqueeze(op[3], Dims::range(1, op[4].rank()));
  const Value sums = totals(gather(op[4], op[0]) * weights);
  const auto combiner = op.options<schema::EmbeddingLookupSparseOptions>().combiner();
  if (combiner == schema::CombinerType::SUM) return sums;
  const Value divisor =
      combiner == schema::CombinerType::MEAN ? totals(weights) : sqrt(totals(weights * weights));
  const Value is_empty = compare(ops::Compare::Relation::kEqual, divisor, scalar_like(sums, 0));
  return select(is_empty, sums, sums / divisor);
}

constexpr Lowering kLowerings[] = {
    {Code::EMBEDDING_LOOKUP_SPARSE, embedding_lookup_sparse},
    {Code::SCATTER_ND, scatter_nd},
    {Code::SEGMENT_SUM, segment_sum},
    {Code::SPARSE_TO_DENSE, sparse_to_dense},
    {Code::UNSORTED_SEGMENT_MAX, unsorted_segments<Combine::kMax>},
    {Code::UNSORTED_SEGMENT_MIN, unsorted_segments<Combine::kMin>},
    {Code::UNSORTED_SEGMENT_PROD, unsorted_segments<Combine::kMul>},
    {Code::UNSORTED_SEGMENT_SUM, unsorted_segments<Combine::kAdd>},
};

}  // namespace

Family scatter_family() { return kLowerings; }

}  // namespace twite::tflite
