// Turns element-wise functions of one 8-bit value into tables, filled by the reference kernels.
#include <algorithm>
#include <numeric>

#include "ops/integer_forms.h"
#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

constexpr size_t kMaxSteps = 16;
constexpr int64_t kMaxUniform = 4096;  // Enough for a number for each channel.

using Nodes = std::vector<const Node*>;

template <class T>
bool contains(const std::vector<T>& items, const std::type_identity_t<T>& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

// Whether a constant holds one number, however often.
bool is_uniform(Value constant) {
  if (constant.type().elements() == 1) return true;
  if (constant.type().elements() == 0 || constant.type().elements() > kMaxUniform) return false;
  const Tensor tensor = constant.constant()->load();
  const auto bytes = tensor.bytes();
  return std::equal(bytes.begin() + size_of(constant.dtype()), bytes.end(), bytes.begin());
}

// Whether the node maps elements one by one. Arithmetic on plain integers is left out: a table
// holds every input, even those that a division would refuse.
bool is_step(const Node& node) {
  if (!node.is_static() || !node.op().traits().pure || node.results().size() != 1) return false;
  if (node.as<Lookup>()) return node.operand(1).constant() != nullptr;
  const auto is_simple = [&](Value value) {
    return !is_per_axis(value) &&
           (!is_integer(value.dtype()) || value.element().is_quantized() || node.as<Cast>()) &&
           (value.constant() ? is_uniform(value) : value.shape() == node.result().shape());
  };
  return node.op().traits().elementwise && is_simple(node.result()) &&
         std::all_of(node.operands().begin(), node.operands().end(), is_simple);
}

// One cheap step is faster computed than looked up.
bool is_worth_a_table(const Nodes& steps) {
  const auto* op = steps[0]->as<Unary>();
  return steps.size() > 1 ||
         (op && (op->function != Unary::Function::kClamp ||
                 steps[0]->operand(0).element() != steps[0]->result().element()));
}

bool can_index(Value x) {
  return is_integer(x.dtype()) && size_of(x.dtype()) == 1 && !is_per_axis(x);
}

// The most steps, users first, that end at `last`, serve nothing else and read a single byte.
std::pair<Nodes, Value> find_function(const Node& last) {
  std::pair<Nodes, Value> best;
  Nodes steps;
  std::vector<Value> inputs;
  const auto is_inner = [&](Value value) {
    return value.producer() && is_step(*value.producer()) &&
           std::all_of(value.uses().begin(), value.uses().end(),
                       [&](const Use& use) { return contains(steps, use.user); });
  };
  for (const Node* step = &last; step != nullptr && steps.size() < kMaxSteps;) {
    steps.push_back(step);
    std::erase(inputs, step->result());
    for (Value operand : step->operands()) {
      if (!operand.constant() && !contains(inputs, operand)) inputs.push_back(operand);
    }
    if (inputs.size() == 1 && can_index(inputs[0])) best = {steps, inputs[0]};
    const auto inner = std::find_if(inputs.begin(), inputs.end(), is_inner);
    step = inner == inputs.end() ? nullptr : inner->producer();
  }
  return best;
}

Value tabulate(Match& m) {
  const auto [steps, x] = find_function(m.node());
  if (!x || !is_worth_a_table(steps)) return {};

  std::vector<int64_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), lowest(x.dtype()));
  std::vector<Value> originals = {x};
  std::vector<Value> tables = {
      x.graph().add_constant(Tensor::from_integers({x.element(), {256}}, bytes))};
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    std::vector<Value> operands = (*step)->operands();
    for (Value& operand : operands) {
      if (!operand.constant()) {
        operand =
            tables[std::find(originals.begin(), originals.end(), operand) - originals.begin()];
      } else if (!(*step)->as<Lookup>()) {
        operand = reshape(slice(reshape(operand, {-1}), 0, 0, 1), {});
      }
    }
    originals.push_back((*step)->result());
    tables.push_back(emit((*step)->op(), std::move(operands)));
  }
  return emit(Lookup{}, {x, tables.back()});
}

}  // namespace

Rules table_rules() {
  return {exact_rule("make-table", Pattern::node(is_step).where(is_quantized_byte), tabulate)};
}

}  // namespace twite::passes
