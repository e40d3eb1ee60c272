// Moves strides towards the inputs, so that pixels which nothing reads are never computed.
#include "passes/geometry.h"
#include "passes/rules.h"

namespace twite::passes {
namespace {

using namespace ops;

// Every `steps`th element from the first.
Value subsampled(Value x, const Dims& steps) {
  Slice op = Slice::whole(x.shape());
  op.steps = steps;
  for (int axis = 0; axis < x.rank(); ++axis) op.sizes[axis] = (x.dim(axis) - 1) / steps[axis] + 1;
  return emit(op, {x});
}

// The steps along each axis between the only elements that a use reads, or nothing.
Dims steps_of(const Use& use) {
  if (!use.user || !use.user->is_static() || use.index != 0) return {};
  const Value x = use.user->operand(0), y = use.user->result();
  Dims steps = Dims::filled(x.rank(), 1);
  if (use.user->as<Conv>()) {
    const Geometry geometry = geometry_of<Conv>(*use.user);
    if (!has_single_taps(geometry)) return {};
    for (int i = 0; i < geometry.rank; ++i) steps[i + 1] = geometry.axis(i).stride;
    return steps;
  }
  const auto* op = use.user->as<Slice>();
  if (!op || x.rank() < 3 || y.dim(0) != x.dim(0) || y.dim(-1) != x.dim(-1)) return {};
  for (int i = 0; i < x.rank(); ++i) {
    const int64_t step = steps[i] = op->steps[i];
    if (op->starts[i] != 0 || step < 1 || y.dim(i) != (x.dim(i) - 1) / step + 1) return {};
  }
  return steps[0] == 1 && steps.back() == 1 ? steps : Dims();
}

// Whether subsampling the value would reach a convolution.
bool leads_to_conv(Value value, int depth = 4) {
  const Node* node = value.producer();
  if (!node || !node->is_static() || value.constant() || depth == 0) return false;
  if (node->as<Conv>()) return !node->as<Conv>()->padding.ceil_mode;
  const auto leads = [=](Value x) { return x.uses().size() == 1 && leads_to_conv(x, depth - 1); };
  const auto fits = [=](Value x) {
    return !is_per_axis(x) && (x.shape() == value.shape() || x.rank() == 0 || pixels(x) == 1);
  };
  const auto& operands = node->operands();
  return node->op().traits().elementwise && !is_per_axis(value) &&
         std::all_of(operands.begin(), operands.end(), fits) &&
         std::any_of(operands.begin(), operands.end(), leads);
}

Value computed_sparsely(const Node& node, const Dims& steps) {
  std::vector<Value> operands = node.operands();
  if (const auto* conv = node.as<Conv>()) {
    const Geometry geometry = geometry_of<Conv>(node);
    Conv op = *conv;
    op.padding = geometry.padding();
    op.window.strides = steps.slice(1, geometry.rank + 1);
    for (int i = 0; i < geometry.rank; ++i) op.window.strides[i] *= geometry.axis(i).stride;
    return emit(op, operands);
  }
  for (Value& x : operands) {
    if (x.shape() == node.result().shape()) x = subsampled(x, steps);
  }
  return emit(node.op(), operands);
}

}  // namespace

void stride_early(Graph& graph) {
  for (auto next = graph.nodes().end(); next != graph.nodes().begin();) {
    Node& node = *--next;
    if (!node.is_static() || node.results().size() != 1) continue;
    const std::vector<Use> uses = node.result().uses();
    const Dims steps =
        uses.empty() || node.result().type().elements() == 0 ? Dims() : steps_of(uses[0]);
    const auto is_large = [](int64_t step) { return step > 64; };
    const auto agrees = [&](const Use& use) { return steps_of(use) == steps; };
    if (std::any_of(steps.begin(), steps.end(), is_large) || steps.product() == 1 ||
        !std::all_of(uses.begin(), uses.end(), agrees) || !leads_to_conv(node.result())) {
      continue;
    }
    const Graph::Scope scope(graph, node);
    const Value sparse = computed_sparsely(node, steps);
    for (const Use& use : uses) {
      Node& user = *use.user;
      Value result = sparse;
      if (const auto* conv = user.as<Conv>()) {
        const Graph::Scope users_scope(graph, user);
        result = emit(Conv{.groups = conv->groups, .clamp = conv->clamp, .output = conv->output},
                      {sparse, user.operand(1), user.operand(2)});
      }
      graph.replace(user.result(), result);
      graph.erase(user);
    }
    ++next;
    graph.erase(node);
  }
}

}  // namespace twite::passes
