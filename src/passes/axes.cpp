#include "passes/axes.h"

#include <algorithm>
#include <vector>

#include "passes/rules.h"

namespace twite::passes {
namespace {

// Neighbouring axes on the two sides of a reshape that span the same elements.
struct Group {
  Dims from;
  Dims to;
};

// The smallest such groups, without axes of size 1. The shapes must not be empty.
std::vector<Group> group_axes(const Shape& from, const Shape& to) {
  const Dims sources = without_unit_axes(Dims::range(0, from.size()), from);
  const Dims targets = without_unit_axes(Dims::range(0, to.size()), to);
  std::vector<Group> groups;
  int64_t taken = 1;
  int64_t given = 1;
  for (int i = 0, j = 0; i < sources.size() || j < targets.size();) {
    if (taken == given) groups.emplace_back();
    if (taken <= given) {
      groups.back().from.push_back(sources[i]);
      taken *= from[sources[i++]];
    } else {
      groups.back().to.push_back(targets[j]);
      given *= to[targets[j++]];
    }
  }
  return groups;
}

}  // namespace

Dims without_unit_axes(const Dims& order, const Shape& shape) {
  Dims kept;
  for (const int64_t axis : order) {
    if (shape[axis] != 1) kept.push_back(axis);
  }
  return kept;
}

bool keeps_memory(const Dims& order, const Shape& shape) {
  const Dims kept = without_unit_axes(order, shape);
  return std::is_sorted(kept.begin(), kept.end());
}

Value transposed(Value x, const Dims& order) {
  const auto* inner = made_by<ops::Transpose>(x);
  return inner ? transpose(x.producer()->operand(0), inner->order.picked(order))
               : transpose(x, order);
}

std::optional<Dims> order_after_reshape(const Dims& order, const Shape& from, const Shape& to) {
  if (from.contains(0)) return std::nullopt;
  const std::vector<Group> groups = group_axes(from, to);
  const Dims wanted = without_unit_axes(order, from);
  Group moved;
  for (const int64_t axis : wanted) {
    for (const Group& group : groups) {
      if (group.from[0] == axis) moved = {moved.from.joined(group.from), moved.to.joined(group.to)};
    }
  }
  if (moved.from != wanted) return std::nullopt;
  for (int axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) moved.to.insert(axis, axis);
  }
  return moved.to;
}

std::optional<Shape> broadcast_after_reshape(const Shape& operand, const Shape& from,
                                             const Shape& to) {
  if (from.contains(0)) return std::nullopt;
  const Shape sizes = with_rank(operand, from.size());
  Shape result = Shape::filled(to.size(), 1);
  for (const Group& group : group_axes(from, to)) {
    if (sizes.picked(group.from).product() == 1) continue;
    if (sizes.picked(group.from) != from.picked(group.from)) return std::nullopt;
    for (const int64_t axis : group.to) result[axis] = to[axis];
  }
  return result;
}

}  // namespace twite::passes
