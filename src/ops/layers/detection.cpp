#include "ops/layers/detection.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/builders.h"
#include "twite/ops.h"

namespace twite {
namespace {

using Relation = ops::Compare::Relation;

Value vector_like(Value like, const std::vector<double>& numbers) {
  return like.graph().add_constant(
      Tensor::from_reals({like.dtype(), {std::ssize(numbers)}}, numbers));
}

// The first or the second pair of numbers of each box.
Value pair(Value boxes, int64_t index) { return slice(boxes, -1, 2 * index, 2); }

// The corners of boxes whose centres are moved, and whose sizes are scaled, by `deltas`.
Value decode(Value deltas, Value centres, Value sizes, const std::array<double, 4>& divisors,
             float max_log_growth = Clamp::kInfinity) {
  require(std::count(divisors.begin(), divisors.end(), 0) == 0, "a divisor of the deltas is zero");
  const Value shift = pair(deltas, 0) / vector_like(deltas, {divisors[0], divisors[1]});
  const Value growth = pair(deltas, 1) / vector_like(deltas, {divisors[2], divisors[3]});
  const Value moved = shift * sizes + centres;
  const Value halves = exp(clamp(growth, {.max = max_log_growth})) * (sizes * 0.5);
  return concat({moved - halves, moved + halves}, -1);
}

// Each cell's (x, y, x, y) in a grid, as [rows, columns, 1, 4] with the type of `like`.
Value cell_numbers(Value like, int64_t rows, int64_t columns) {
  const auto along = [&](int axis, int64_t size) {
    return cast(iota(like.graph(), size, axis, 4), like.dtype());
  };
  return along(0, rows) * vector_like(like, {0, 1, 0, 1}) +
         along(1, columns) * vector_like(like, {1, 0, 1, 0});
}

bool are_two_sizes(const Dims& sizes) { return sizes.size() == 2 && sizes[0] > 0 && sizes[1] > 0; }

struct Winners {
  Selection kept;  // D rows.
  Value classes;   // [D, K]
  Value scores;    // [D, K]
};

// Each box competes with its best score, and the winners get their `per_box` best classes.
Winners across_classes(const ops::NonMaxSuppression& rule, Value corners, Value scores,
                       int64_t per_box) {
  const Value best = convert(reduce(ops::Reduce::Function::kMax, scores, {1}, false), DType::kF32);
  const Selection kept = suppress(rule, corners, unsqueeze(best, {0}));
  const std::vector<Value> top =
      corners.graph().add(ops::TopK{1, std::min(per_box, scores.dim(1))},
                          {convert(gather(scores, kept.boxes), DType::kF32)});
  return {kept, top[1], top[0]};
}

// Each class is suppressed alone, and the best `limit` of all are kept.
Winners class_by_class(const ops::NonMaxSuppression& rule, Value corners, Value scores,
                       int64_t limit) {
  const Selection all = suppress(rule, corners, convert(transpose(scores, {1, 0}), DType::kF32));
  const std::vector<Value> top = corners.graph().add(
      ops::TopK{0, std::min(limit, all.scores.dim(0))},
      {select(all.is_filled(), all.scores, scalar_like(all.scores, -HUGE_VAL))});
  const Value labels = top[1] / static_cast<double>(rule.limit);
  return {{gather(all.boxes, top[1]), top[0]}, unsqueeze(labels, {1}), unsqueeze(top[0], {1})};
}

}  // namespace

Value align_regions(const ops::RegionPool& pool, Value images, Value boxes, Value numbers,
                    float scale, bool half_pixel) {
  require(is_float(boxes.dtype()) && boxes.dim(-1) == 4, "{} holds no boxes", boxes.type());
  boxes = widen(boxes) * scale;
  if (half_pixel) return emit(pool, {images, boxes - 0.5, numbers});
  const Value first = pair(boxes, 0);
  return emit(pool, {images, concat({first, maximum(pair(boxes, 1), first + 1)}, -1), numbers});
}

Value pool_regions(const Dims& bins, Value images, Value boxes, Value numbers, float scale) {
  using enum ops::Unary::Function;
  require(bins.size() == 2, "the pooled shape is {}", bins);
  require(is_float(boxes.dtype()), "{} holds no boxes", boxes.type());
  boxes = widen(boxes) * scale;
  const Value rounded = unary(kSign, boxes) * unary(kFloor, unary(kAbs, boxes) + 0.5);
  return emit(ops::RegionPool{ops::RegionPool::Method::kMaxOfPixels, bins[0], bins[1]},
              {images, rounded, numbers});
}

float just_below(float limit) {
  return limit == 0 ? -std::numeric_limits<float>::min() : std::nextafter(limit, -HUGE_VALF);
}

Value Selection::is_filled() const { return compare(Relation::kGreaterEqual, boxes, 0); }

Value Selection::count() const {
  return reduce(ops::Reduce::Function::kSum, cast(is_filled(), DType::kI32), {0}, false);
}

Value Selection::zero_where_empty(Value x) const {
  return select(unsqueeze(is_filled(), Dims::range(1, x.rank())), x, scalar_like(x, 0));
}

Selection suppress(const ops::NonMaxSuppression& rule, Value corners, Value scores) {
  const std::vector<Value> kept =
      corners.graph().add(rule, {unsqueeze(corners, {0}), unsqueeze(scores, {0})});
  const Shape rows{kept[0].type().elements()};
  return {reshape(kept[0], rows), reshape(kept[1], rows)};
}

Detections Detector::operator()(Value encodings, Value scores, Value anchors) const {
  require(encodings.rank() == 2 && encodings.dim(1) >= 4 && scores.rank() == 2 &&
              scores.dim(0) == encodings.dim(0) && anchors.shape() == Shape{scores.dim(0), 4},
          "the boxes {}, scores {} and anchors {} do not suit each other", encodings.shape(),
          scores.shape(), anchors.shape());
  require(limit > 0 && classes_per_box > 0 && limit_per_class.value_or(1) > 0,
          "its limits must be positive");
  anchors = convert(anchors, DType::kF32);
  const Value corners =
      decode(convert(encodings, DType::kF32), pair(anchors, 0), pair(anchors, 1), divisors);
  const ops::NonMaxSuppression rule{std::min(limit, limit_per_class.value_or(limit)), max_overlap,
                                    just_below(min_score)};
  const Winners found = limit_per_class ? class_by_class(rule, corners, scores, limit)
                                        : across_classes(rule, corners, scores, classes_per_box);

  // From [D, K, ...] to the fixed number of rows.
  const int64_t rows = checked_mul(limit, classes_per_box);
  const auto output = [&](Value x) {
    const Dims none = Dims::filled(x.rank(), 0);
    const Dims missing =
        limit_per_class ? none.with(0, rows - x.dim(0)) : none.with(1, classes_per_box - x.dim(1));
    return reshape(pad(found.kept.zero_where_empty(x), none, missing),
                   Shape{rows}.joined(x.shape().slice(2)));
  };
  const Value kept_corners = unsqueeze(gather(corners, found.kept.boxes), {1});
  return {output(broadcast(kept_corners, found.scores.shape().joined({4}))), output(found.classes),
          output(found.scores), found.kept.count()};
}

Value BoxTransform::operator()(Value boxes, Value deltas) const {
  require(deltas.rank() == 2 && deltas.dim(1) % 4 == 0 && boxes.shape() == Shape{deltas.dim(0), 4},
          "the deltas {} do not suit the boxes {}", deltas.shape(), boxes.shape());
  require(are_two_sizes(image), "an image cannot be of size {}", image);
  boxes = unsqueeze(boxes, {1});
  const Value sizes = pair(boxes, 1) - pair(boxes, 0) + last_pixel();
  Value moved = decode(reshape(deltas, {deltas.dim(0), deltas.dim(1) / 4, 4}),
                       pair(boxes, 0) + sizes * 0.5, sizes, divisors, max_log_growth);
  if (corners == Corners::kInclusive) moved = moved - vector_like(moved, {0, 0, 1, 1});
  const double bottom = static_cast<double>(image[0]) - last_pixel();
  const double right = static_cast<double>(image[1]) - last_pixel();
  return reshape(minimum(relu(moved), vector_like(moved, {right, bottom, right, bottom})),
                 deltas.shape());
}

Detections Proposer::operator()(Value scores, Value deltas, Value anchors) const {
  require(scores.rank() == 3 && anchors.shape() == Shape{scores.dim(2), 4} &&
              deltas.shape() == scores.shape().with(2, 4 * scores.dim(2)),
          "the scores {}, deltas {} and anchors {} do not suit each other", scores.shape(),
          deltas.shape(), anchors.shape());
  require(stride > 0 && candidates > 0 && limit > 0, "its stride and limits must be positive");
  const int64_t all = scores.type().elements();
  const std::vector<Value> best =
      scores.graph().add(ops::TopK{0, std::min(candidates, all)}, {reshape(scores, {all})});
  const auto picked = [&](Value x) { return gather(reshape(x, {all, 4}), best[1]); };
  const Value boxes =
      transform(picked(cell_numbers(anchors, scores.dim(0), scores.dim(1)) * stride + anchors),
                picked(deltas));

  const double pixel = transform.last_pixel();
  const Value extents = boxes + vector_like(boxes, {0, 0, pixel, pixel});
  const Value side =
      reduce(ops::Reduce::Function::kMin, pair(extents, 1) - pair(extents, 0), {1}, false);
  const Value merits = select(compare(Relation::kGreaterEqual, side, min_size), best[0],
                              scalar_like(scores, -HUGE_VAL));
  const Selection kept =
      suppress({limit, max_overlap, -HUGE_VALF}, extents, unsqueeze(merits, {0}));
  return {kept.zero_where_empty(gather(boxes, kept.boxes)), {}, kept.scores, kept.count()};
}

Value PriorBoxes::operator()(Graph& graph) const {
  require(are_two_sizes(grid) && are_two_sizes(image), "a grid of {} does not suit an image of {}",
          grid, image);
  require(!min_sizes.empty() && (max_sizes.empty() || max_sizes.size() == min_sizes.size()),
          "it needs least sizes, and as many greatest ones or none");
  require(steps.empty() || steps.size() == 2, "it needs two steps, not {}", steps.size());
  for (const auto* numbers : {&min_sizes, &max_sizes, &aspect_ratios, &steps}) {
    for (const double number : *numbers) require(number > 0, "a size, ratio or step is {}", number);
  }
  std::vector<double> reach;  // From a centre to each box's corners.
  const auto add = [&](double width, double height) {
    reach.insert(reach.end(), {-width / 2, -height / 2, width / 2, height / 2});
  };
  for (size_t i = 0; i < min_sizes.size(); ++i) {
    const double side = min_sizes[i];
    add(side, side);
    if (!max_sizes.empty()) add(std::sqrt(side * max_sizes[i]), std::sqrt(side * max_sizes[i]));
    for (const double ratio : aspect_ratios) add(side * std::sqrt(ratio), side / std::sqrt(ratio));
  }
  const Value boxes =
      graph.add_constant(Tensor::from_reals({DType::kF32, {std::ssize(reach) / 4, 4}}, reach));
  const auto corners = [&](const auto& of) {
    return vector_like(boxes, {of(1), of(0), of(1), of(0)});
  };
  const auto pixels = [&](int axis) { return static_cast<double>(image[axis]); };
  const auto step = [&](int axis) {
    return steps.empty() ? pixels(axis) / static_cast<double>(grid[axis]) : steps[axis];
  };
  return ((cell_numbers(boxes, grid[0], grid[1]) + offset) * corners(step) + boxes) /
         corners(pixels);
}

}  // namespace twite
