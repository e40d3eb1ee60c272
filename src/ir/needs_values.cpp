#include "ir/needs_values.h"

#include <algorithm>
#include <unordered_set>

#include "twite/graph.h"

namespace twite {
namespace {

Tensor known_scalar(Value value) {
  Tensor tensor = known(value);
  require(tensor.type.elements() == 1, "one element is needed, not {}", tensor.type);
  return tensor;
}

}  // namespace

std::vector<int> NeedsValues::operands_behind(Values operands) const {
  std::vector<int> indices;
  std::unordered_set<int> seen;
  for (std::vector<Value> open = values_; !open.empty();) {
    const Value value = open.back();
    open.pop_back();
    if (!value || value.constant() || !seen.insert(value.id()).second) continue;
    const auto operand = std::find(operands.begin(), operands.end(), value);
    if (operand != operands.end()) {
      indices.push_back(static_cast<int>(operand - operands.begin()));
    } else if (const Node* producer = value.producer()) {
      open.insert(open.end(), producer->operands().begin(), producer->operands().end());
    }
  }
  return indices;
}

void need(std::initializer_list<Value> values) {
  if (std::any_of(values.begin(), values.end(), [](Value v) { return v && !v.constant(); })) {
    throw NeedsValues(values);
  }
}

Tensor known(Value value) {
  need({value});
  return value.constant()->load();
}

std::vector<int64_t> known_integers(Value value) { return to_integers(known(value)); }
Dims known_dims(Value value) { return Dims(known_integers(value)); }
int64_t known_integer(Value value) { return to_integers(known_scalar(value))[0]; }
double known_real(Value value) { return to_reals(known_scalar(value))[0]; }

}  // namespace twite
