#include "quantize/scales.h"

namespace twite::quant {
namespace {

// Requantizing a part of a concatenation beats widening a range by more than this.
constexpr float kMaxWidening = 2;

// Whether anything else reads the elements of x, before or after they were moved.
bool is_read_elsewhere(Value x) {
  while (x.uses().size() == 1 && x.producer() && x.producer()->op().traits().moves_data) {
    x = x.producer()->operand(0);
  }
  return x.uses().size() > 1;
}

}  // namespace

Scales::Scales(const Graph& floats, const Calibration& calibration, const Target& target,
               const NodeSet& integer_nodes)
    : target_(target) {
  for (int id = 0; const Activation& activation : calibration) {
    groups_.push_back({id++, activation.range});
  }
  for (const Node& node : floats.nodes()) {
    if (!integer_nodes.contains(&node)) continue;
    const Value x = node.operand(0);
    if (x.uses().size() == 1 && root(x) == x.id() && !target.shares_scale(node) &&
        !(x.producer() && target.shares_scale(*x.producer()))) {
      groups_[x.id()].range = target.felt_by(node, groups_[x.id()].range);
    }
    groups_[node.result().id()].fixed = target.fixed_output(node);
    if (target.shares_scale(node)) share(node);
  }
}

int Scales::root(Value x) const {
  int id = x.id();
  while (groups_[id].parent != id) id = groups_[id].parent;
  return id;
}

void Scales::share(const Node& node) {
  const Values operands = data_operands(node);
  Group& result = groups_[node.result().id()];
  const float own_width = result.range.width();
  const bool all_alike = std::all_of(operands.begin(), operands.end(), [&](Value x) {
    return groups_[root(x)].fixed == groups_[root(operands[0])].fixed;
  });
  for (const Value x : operands) {
    if (x.constant()) continue;
    Group& part = groups_[root(x)];
    const Range joined = result.range.joined(part.range);
    if (operands.size() > 1 &&
        ((part.fixed && !all_alike) || part.range.width() > kMaxWidening * own_width ||
         (is_read_elsewhere(x) && joined.width() > kMaxWidening * part.range.width()))) {
      continue;
    }
    result.range = joined;
    result.fixed = part.fixed;
    part.parent = node.result().id();
  }
}

Element Scales::of(Value activation) const {
  const Group& group = groups_[root(activation)];
  return group.fixed ? *group.fixed : target_.element(group.range);
}

}  // namespace twite::quant
