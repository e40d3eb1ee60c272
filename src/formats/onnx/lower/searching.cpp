// Operators that find elements. Most learn the size of their results only from the data.
#include "formats/onnx/lower/common.h"

namespace twite::onnx {
namespace {

Value coordinates_of(Value x) { return emit(ops::NonZero{}, {x}); }

Lowering top_k(Call& call) {
  call.ignore({"sorted"});  // Any order will do for an unsorted result.
  const int64_t k = call.opset() < 10 ? call.integer("k") : 0;
  return [=, axis = call.integer("axis", -1), largest = call.flag("largest", true)](In in) {
    const ops::TopK op{normalize_axis(axis, in[0].rank()), in[1] ? known_integer(in[1]) : k,
                       largest};
    return in.graph.add(op, {in[0]});
  };
}

// The input and axis of an operator that flattens its input unless it is given an axis.
std::function<std::pair<Value, int>(Value)> read_optional_axis(Call& call) {
  return [flattens = !call.has("axis"), axis = call.integer("axis", 0)](Value x) {
    return flattens ? std::pair{reshape(x, {-1}), 0} : std::pair{x, normalize_axis(axis, x.rank())};
  };
}

Lowering compress(Call& call) {
  return [along = read_optional_axis(call)](In in) {
    require(in[1].rank() == 1, "the condition must have one axis");
    const auto [x, axis] = along(in[0]);
    return gather(x, reshape(coordinates_of(in[1]), {-1}), axis);
  };
}

Lowering unique(Call& call) {
  return [along = read_optional_axis(call), sorted = call.flag("sorted", true)](In in) -> Out {
    const auto [x, axis] = along(in[0]);
    const std::vector<Value> found = in.graph.add(ops::Unique{sorted}, {move_axis(x, axis, 0)});
    return {gather(x, found[0], axis), found[0], found[1], found[2]};
  };
}

// From (centre, size) to opposite corners. Overlaps do not depend on which axis comes first.
Value corners_of(Value boxes) {
  const Value centre = slice(boxes, -1, 0, 2);
  const Value half = slice(boxes, -1, 2, 2) / 2;
  return concat({centre - half, centre + half}, -1);
}

Lowering non_max_suppression(Call& call) {
  return [centred = call.flag("center_point_box")](In in) {
    need({in[2], in[3], in[4]});
    const auto real = [](Value x, float absent) {
      return x ? static_cast<float>(known_real(x)) : absent;
    };
    const ops::NonMaxSuppression op{
        .limit = std::clamp<int64_t>(in[2] ? known_integer(in[2]) : 0, 0, in[1].dim(-1)),
        .max_overlap = real(in[3], 0),
        .min_score = real(in[4], -Clamp::kInfinity)};
    const Value taken = in.graph.add(op, {centred ? corners_of(in[0]) : in[0], in[1]})[0];

    // A row (image, class, box) for every slot, of which the filled ones are kept.
    std::vector<Value> columns = {iota(in.graph, taken.dim(0), 0, 3),
                                  iota(in.graph, taken.dim(1), 1, 3), taken};
    for (Value& column : columns) column = reshape(broadcast(column, taken.shape()), {-1, 1});
    const Value filled = compare(Relation::kGreaterEqual, reshape(taken, {-1}), 0);
    return gather(concat(columns, 1), reshape(coordinates_of(filled), {-1}));
  };
}

}  // namespace

void add_searching(Operators& table) {
  table.add("Compress", 2, compress);
  table.add("NonMaxSuppression", 5, non_max_suppression);
  table.add("NonZero", 1, [](In in) { return transpose(coordinates_of(in[0]), {1, 0}); });
  table.add("TopK", {2, 2}, top_k);
  table.add("Unique", {1, 4}, unique);
}

}  // namespace twite::onnx
