// Operators that find elements, write them at computed positions, or draw them at random.
#include <cmath>
#include <limits>

#include "formats/tflite/write/form.h"
#include "ops/builders.h"
#include "ops/rearrange.h"

namespace twite::tflite::writer {
namespace {

using List = std::vector<Value>;
using Combine = ops::Scatter::Combine;
using enum ops::Compare::Relation;

Value counting(const Step& in, int64_t size) {
  return cast(iota(in.subgraph.graph(), size), DType::kI32);
}

List empty_results(const Step& in) {
  List results;
  for (const Value result : in.node.results()) {
    results.push_back(in.subgraph.graph().add_constant(Tensor::zeros(result.type())));
  }
  return results;
}

// Numbers of a type that the searching kernels take, in the order of x's.
Value sort_keys(Value x) {
  if (is_among(x.element(), kFloat | kInts)) return x;
  if (size_of(x.dtype()) > 4) unsupported("the format cannot search among {}", x.dtype());
  return cast(x, is_float(x.dtype())       ? DType::kF32
                 : size_of(x.dtype()) == 4 ? DType::kI64
                                           : DType::kI32);
}

List top_k(const ops::TopK& op, const Step& in) {
  if (in.type().elements() == 0) return empty_results(in);
  const Value x = move_axis(in[0], op.axis, -1);
  const int last = x.rank() - 1;
  Value keys = sort_keys(x);
  if (!op.largest) keys = is_float(keys.dtype()) ? -keys : -1 - keys;
  const Shape shape = x.shape().with(last, op.k);
  const List best =
      add_builtin(x.graph(), {Code::TOPK_V2, {keys.type().with_shape(shape), {DType::kI32, shape}}},
                  {keys, reshape(int32s(x, {op.k}), {})});
  return {move_axis(keys == x ? best[0] : gather(x, best[1], last, last), -1, op.axis),
          move_axis(cast(best[1], DType::kI64), -1, op.axis)};
}

// One image and class: the boxes taken and their scores.
List suppress_one(const ops::NonMaxSuppression& op, const Step& in, Value boxes, Value scores) {
  Graph& graph = in.subgraph.graph();
  const Type places{DType::kI32, {op.limit}}, number{DType::kI32, {}};
  const Value limit = reshape(int32s(boxes, {op.limit}), {});
  // The kernel drops a box at its limit already, and a runtime may count subnormals as zero.
  const Value overlap =
      scalar_like(boxes, op.max_overlap == 0 ? std::numeric_limits<float>::min()
                                             : std::nextafter(op.max_overlap, HUGE_VALF));
  List taken;  // Places, scores and their number.
  if (op.sigma > 0) {
    taken = add_builtin(
        graph, {Code::NON_MAX_SUPPRESSION_V5, {places, places.with_element(DType::kF32), number}},
        {boxes, scores, limit, overlap, scalar_like(boxes, op.min_score),
         scalar_like(boxes, op.sigma)});
  } else {
    // It takes equal scores in any order, and quantized ones often are. So it gets their ranks.
    const int64_t count = scores.dim(0);
    const List sorted = graph.add(ops::TopK{0, count}, {scores});
    const Value zero = scalar_like(scores, 0);
    const Value merits =
        select(compare(kGreater, sorted[0], op.min_score),
               static_cast<double>(count) - cast(counting(in, count), DType::kF32), zero);
    const List ranks = add_builtin(graph, {Code::NON_MAX_SUPPRESSION_V4, {places, number}},
                                   {gather(boxes, sorted[1]), merits, limit, overlap, zero});
    taken = {gather(sorted[1], ranks[0]), gather(sorted[0], ranks[0]), ranks[1]};
  }
  const Value is_filled = compare(kLess, counting(in, op.limit), taken[2]);
  return {cast(select(is_filled, taken[0], scalar_like(taken[0], -1)), DType::kI64),
          select(is_filled, taken[1], scalar_like(taken[1], 0))};
}

List suppress(const ops::NonMaxSuppression& op, const Step& in) {
  if (in.type().elements() == 0) return empty_results(in);
  if (in[1].dim(2) == 0) unsupported("it has no boxes to choose among");
  const List boxes = unstack(cast(in[0], DType::kF32));
  List places, merits;
  for (size_t image = 0; const Value classes : unstack(cast(in[1], DType::kF32))) {
    for (const Value scores : unstack(classes)) {
      const List taken = suppress_one(op, in, boxes[image], scores);
      places.push_back(taken[0]);
      merits.push_back(taken[1]);
    }
    ++image;
  }
  return {reshape(concat(places, 0), in.type().shape),
          cast(reshape(concat(merits, 0), in.type().shape), in[1].dtype())};
}

// Combines the rows that have one id, in order.
Value segments(Combine combine, Value rows, Value ids, int64_t count) {
  constexpr Code kCodes[] = {Code::UNSORTED_SEGMENT_SUM, Code::UNSORTED_SEGMENT_PROD,
                             Code::UNSORTED_SEGMENT_MIN, Code::UNSORTED_SEGMENT_MAX};
  return builtin(kCodes[static_cast<size_t>(combine) - 1], {rows, ids, int32s(rows, {count})},
                 rows.type().with_shape(rows.shape().with(0, count)));
}

// The data's blocks and then the updates are the rows of one matrix, each with a target.
Value scatter(const ops::Scatter& op, const Step& in) {
  if (in[2].type().elements() == 0) return in[0];
  if (op.combine != Combine::kReplace && !is_among(in.output(), kFloat | kInt32)) {
    return in.widened();
  }
  const auto depth = static_cast<int>(in[1].dim(-1));
  const Shape indexed = in[0].shape().slice(0, depth);
  const int64_t blocks = indexed.product();
  const Value data = reshape(in[0], {blocks, -1}), updates = reshape(in[2], {-1, data.dim(1)});
  const int64_t count = updates.dim(0);
  const Value own = counting(in, blocks);
  const Value targets = depth == 0 ? broadcast(scalar_like(own, 0), {count})
                                   : reshape(gather_nd(reshape(own, indexed), in[1]), {count});
  const Value rows = concat({data, updates}, 0), ids = concat({own, targets}, 0);
  Value result;
  if (op.combine != Combine::kReplace) {
    result = segments(op.combine, rows, ids, blocks);
  } else if (ids.constant()) {
    result =
        gather(rows, emit(ops::Scatter{}, {own, unsqueeze(ids, {1}), counting(in, ids.dim(0))}));
  } else if (count > 1) {
    result = gather(rows, segments(Combine::kMax, counting(in, ids.dim(0)), ids, blocks));
  } else if (in.is_circle() || !is_among(in.output(), kFloat | kInts)) {
    result = select(unsqueeze(compare(kEqual, own, targets), {1}), updates, data);
  } else {
    result =
        builtin(Code::DYNAMIC_UPDATE_SLICE, {data, updates, pad(targets, {0}, {1})}, data.type());
  }
  return reshape(result, in.type().shape);
}

// No seed is kept, as each runtime has a generator of its own.
Value random_numbers(const ops::RandomNumbers& op, const Step& in) {
  Graph& graph = in.subgraph.graph();
  const Shape& shape = op.type.shape;
  const Value sizes = int32s(integers(graph, {0}, {}), {shape.product()});
  Value numbers =
      builtin(op.normal ? Code::RANDOM_STANDARD_NORMAL : Code::RANDOM_UNIFORM, {sizes},
              {DType::kF32, {shape.product()}}, options(schema::CreateRandomOptions, 0, 0));
  if (!op.normal && size_of(op.type.dtype()) < 4) {  // Rounding must not reach 1.
    numbers = clamp(numbers, {.max = op.type.dtype() == DType::kF16 ? 1 - 0x1p-11F : 1 - 0x1p-8F});
  }
  return reshape(cast(numbers, op.type.dtype()), shape);
}

Value non_zero(const ops::NonZero& /*op*/, const Step& in) {
  const Value x = in[0].element().is_quantized() ? dequantize(in[0]) : in[0];
  const Value found = x.dtype() == DType::kBool ? x : compare(kNotEqual, x, 0);
  const Value places = builtin(
      Code::WHERE, {found}, {DType::kI64, {std::max<int64_t>(x.type().elements(), 2), x.rank()}});
  in.subgraph.note(places).varying_axis = 0;
  return places;
}

// UNIQUE numbers the groups, and segments find their first members and their sizes.
List unique(const ops::Unique& op, const Step& in) {
  Graph& graph = in.subgraph.graph();
  const int64_t count = in[0].dim(0);
  if (count == 0 || in[0].type().elements() != count) {
    unsupported("the format finds only distinct numbers, not distinct slices of {}", in[0].shape());
  }
  Value keys = sort_keys(reshape(in[0], {count}));
  Value order = counting(in, count);
  if (op.sorted) {
    const List sorted = graph.add(ops::TopK{0, count, false}, {keys});
    keys = sorted[0];
    order = cast(sorted[1], DType::kI32);
  }
  const List found = add_builtin(graph,
                                 {Code::UNIQUE,
                                  {keys.type(), order.type()},
                                  options(schema::CreateUniqueOptions, schema::TensorType::INT32)},
                                 {keys});
  in.subgraph.note(found[0]).varying_axis = 0;
  const Value sizes =
      segments(Combine::kAdd, broadcast(scalar_like(order, 1), {count}), found[1], count);
  const Value firsts = segments(Combine::kMin, order, found[1], count);
  const Value groups = op.sorted ? segments(Combine::kMax, found[1], order, count) : found[1];
  const Value used = emit(ops::NonZero{}, {sizes});
  const auto of_used = [&](Value all) {
    return once_sized({cast(all, DType::kI64), used},
                      [](Values x) { return gather(x[0], reshape(x[1], {-1})); });
  };
  return {of_used(firsts), cast(groups, DType::kI64), of_used(sizes)};
}

constexpr Form kForms[] = {Form::of<non_zero>(), Form::of<random_numbers>(), Form::of<scatter>(),
                           Form::of<suppress>(), Form::of<top_k>(),          Form::of<unique>()};

}  // namespace

Family search_family() { return kForms; }

}  // namespace twite::tflite::writer
