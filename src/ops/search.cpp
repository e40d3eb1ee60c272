#include "twite/ops/search.h"

#include <algorithm>
#include <numeric>

#include "base/portable_math.h"
#include "base/scratch.h"
#include "ops/checks.h"
#include "ops/ordering.h"
#include "ops/rows.h"

namespace twite::ops {
namespace {

Tensor positions(const Shape& shape, std::span<const int64_t> values) {
  return Tensor::from_integers({DType::kI64, shape}, values);
}

void require_ordered(const Element& element) {
  if (element != DType::kBool) require_number(element, true);
}

// In f32, as the runtimes that the thresholds were tuned on compute it.
float overlap(const double* a, const double* b) {
  float common = 1;
  std::array<float, 2> areas = {1, 1};
  for (int axis = 0; axis < 2; ++axis) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    common *= static_cast<float>(std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0));
    areas[0] *= static_cast<float>(a_high - a_low);
    areas[1] *= static_cast<float>(b_high - b_low);
  }
  return common > 0 ? common / (areas[0] + areas[1] - common) : 0;
}

struct Candidate {
  double score;
  int64_t box;
  int64_t compared;  // With how many of the boxes taken.

  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && box > other.box);
  }
};

// Fills `taken` and `taken_scores` for one class. A candidate meets the boxes taken only when it
// comes to the top of the heap, and goes back in if they lower its score.
void suppress(const NonMaxSuppression& op, const double* boxes, std::span<const double> scores,
              std::span<int64_t> taken, std::span<double> taken_scores) {
  const Scratch<Candidate> heap(std::ssize(scores));
  auto end = heap.begin();
  for (int64_t box = 0; box < std::ssize(scores); ++box) {
    if (scores[box] > op.min_score) *end++ = {scores[box], box, 0};
  }
  std::make_heap(heap.begin(), end);
  std::fill(taken.begin(), taken.end(), -1);
  std::fill(taken_scores.begin(), taken_scores.end(), 0);

  for (int64_t count = 0; count < std::ssize(taken) && end != heap.begin();) {
    std::pop_heap(heap.begin(), end--);
    Candidate next = *end;
    const double score_before = next.score;
    bool dropped = false;
    for (; next.compared < count && !dropped; ++next.compared) {
      const double share = overlap(boxes + 4 * next.box, boxes + 4 * taken[next.compared]);
      if (op.sigma > 0) next.score *= portable::exp(-share * share / (2 * op.sigma));
      dropped = share > op.max_overlap || !(next.score > op.min_score);
    }
    if (dropped) continue;
    if (next.score == score_before) {
      taken[count] = next.box;
      taken_scores[count++] = next.score;
    } else {
      *end++ = next;
      std::push_heap(heap.begin(), end);
    }
  }
}

}  // namespace

void TopK::describe(Attributes& attributes) const {
  attributes("axis", axis)("k", k)("largest", largest);
}

std::vector<Type> TopK::infer(Types in) const {
  require_ordered(in[0].element);
  require_axis(axis, in[0]);
  require(k >= 0 && k <= in[0].shape[axis], "an axis of {} has no top {}", in[0].shape[axis], k);
  const Shape shape = in[0].shape.with(axis, k);
  return {in[0].with_shape(shape), {DType::kI64, shape}};
}

void TopK::reference(Inputs in, Outputs out) const {
  const Lines from(in[0].shape(), axis);
  const Lines to(out[0].shape(), axis);
  const DType dtype = in[0].dtype();
  with_number_type(dtype, [&]<class T>(T) {
    const Scratch<T> values(from.length);
    const Scratch<T> best(k);
    const Scratch<int64_t> order(from.length);
    const auto comes_first = [&](int64_t a, int64_t b) {
      if (is_above(values[a], values[b], dtype)) return largest;
      return is_above(values[b], values[a], dtype) ? !largest : a < b;
    };
    for (int64_t line = 0; line < from.count(); ++line) {
      load(in[0], from[line], values);
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + k, order.end(), comes_first);
      for (int64_t i = 0; i < k; ++i) best[i] = values[order[i]];
      store(best, out[0], to[line]);
      store(order.first(k), out[1], to[line]);
    }
  });
}

std::vector<Tensor> NonZero::evaluate(Inputs in, GraphRunner& /*runner*/) {
  const Shape& shape = in[0].shape();
  const Dims strides = strides_of(shape);
  const std::vector<double> values = to_reals(in[0]);
  std::vector<int64_t> coordinates;
  int64_t count = 0;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (values[i] == 0) continue;
    ++count;
    for (int axis = 0; axis < shape.size(); ++axis) {
      coordinates.push_back(i / strides[axis] % shape[axis]);
    }
  }
  return {positions({count, shape.size()}, coordinates)};
}

void Unique::describe(Attributes& attributes) const { attributes("sorted", sorted); }

std::vector<Tensor> Unique::evaluate(Inputs in, GraphRunner& /*runner*/) const {
  require_ordered(in[0].type.element);
  require_axis(0, in[0].type);
  const Lines slices(in[0].shape(), 0);
  std::vector<int64_t> order(static_cast<size_t>(slices.length));
  std::vector<int64_t> first_equal(order.size());
  std::iota(order.begin(), order.end(), 0);
  with_number_type(in[0].dtype(), [&]<class T>(T) {
    std::vector<T> values(static_cast<size_t>(in[0].type.elements()));
    load(in[0], {}, values);
    const auto is_below = [&](int64_t a, int64_t b) {
      const T* x = values.data() + a * slices.inner;
      const T* y = values.data() + b * slices.inner;
      return std::lexicographical_compare(x, x + slices.inner, y, y + slices.inner,
                                          [&](T p, T q) { return is_above(q, p, in[0].dtype()); });
    };
    std::stable_sort(order.begin(), order.end(), is_below);
    for (size_t i = 0; i < order.size(); ++i) {
      const bool repeats = i > 0 && !is_below(order[i - 1], order[i]);
      first_equal[order[i]] = repeats ? first_equal[order[i - 1]] : order[i];
    }
  });

  if (!sorted) std::iota(order.begin(), order.end(), 0);
  std::vector<int64_t> firsts;
  std::vector<int64_t> counts;
  std::vector<int64_t> groups(order.size());
  for (const int64_t slice : order) {
    if (first_equal[slice] == slice) {
      groups[slice] = std::ssize(firsts);
      firsts.push_back(slice);
      counts.push_back(0);
    }
    groups[slice] = groups[first_equal[slice]];
    ++counts[groups[slice]];
  }
  const Shape distinct = {std::ssize(firsts)};
  return {positions(distinct, firsts), positions({slices.length}, groups),
          positions(distinct, counts)};
}

void NonMaxSuppression::describe(Attributes& attributes) const {
  attributes("limit", limit)("max_overlap", max_overlap)("min_score", min_score)("sigma", sigma, 0);
}

std::vector<Type> NonMaxSuppression::infer(Types in) const {
  const Shape& scores = in[1].shape;
  require(is_float(in[0].dtype()) && is_float(in[1].dtype()) && scores.size() == 3 &&
              in[0].shape == Shape{scores[0], scores[2], 4},
          "boxes of {} do not suit scores of {}", in[0], in[1]);
  require(limit >= 0, "it cannot take {} boxes", limit);
  return {{DType::kI64, scores.with(2, limit)}, in[1].with_shape(scores.with(2, limit))};
}

void NonMaxSuppression::reference(Inputs in, Outputs out) const {
  const Lines classes(in[1].shape(), 2);
  const Scratch<double> boxes(in[0].type.elements());
  const Scratch<double> scores(classes.length);
  const Scratch<int64_t> taken(limit);
  const Scratch<double> taken_scores(limit);
  load(in[0], {}, boxes);
  for (int64_t line = 0; line < classes.count(); ++line) {
    const int64_t image = line / in[1].shape()[1];
    load(in[1], classes[line], scores);
    suppress(*this, boxes.data() + image * classes.length * 4, scores, taken, taken_scores);
    store(taken, out[0], {line * limit});
    store(taken_scores, out[1], {line * limit});
  }
}

}  // namespace twite::ops
