#include "quantize/selection.h"

#include "backends/pins.h"
#include "twite/ops/binary.h"
#include "twite/ops/movement.h"
#include "twite/ops/softmax.h"
#include "twite/ops/unary.h"

namespace twite::quant {
namespace {

constexpr float kMixedRanges = 4;  // A part that is this much narrower loses two bits.
constexpr size_t kNamedLayers = 3;

template <class Items, class Test>
bool any(const Items& items, const Test& test) {
  return std::any_of(items.begin(), items.end(), test);
}

std::string operator_name(const Node& node) {
  if (const auto* op = node.as<ops::Unary>()) return std::string(to_string(op->function));
  if (const auto* op = node.as<ops::Binary>()) return std::string(to_string(op->function));
  return std::string(node.op().name());
}

bool computes_floats(const Node& node) {
  return !node.is_static() || (any(node.operands(), is_activation) && is_activation(node.result()));
}

}  // namespace

Selection::Selection(const Model& floats, const Calibration& calibration,
                     const QuantizeOptions& options)
    : graph_(floats.graph),
      outputs_(floats.outputs),
      integer_inputs_(options.integer_io ? static_cast<int>(floats.inputs.size()) : 0),
      integer_outputs_(options.integer_io ? static_cast<int>(floats.outputs.size()) : 0) {
  const Target target(options);
  const bool calibrated = needs_calibration(options.scheme);
  require(calibrated || !options.integer_io,
          "{} keeps activations in float, so it cannot have integer inputs and outputs",
          options.scheme);
  for (const Node& node : graph_->nodes()) roles_[&node] = target.role(node);
  const auto is_unbounded = [&](Value x) { return x && calibration[x.id()].unbounded; };
  for (const Node& node : graph_->nodes()) {
    if (!node.op().attributes().subgraphs().empty()) {
      keep(node, "the layers inside branches and loops are not quantized");
    } else if (calibrated && role(node) == Role::kFloat) {
      if (!computes_floats(node)) continue;
      keep(node, formatted("{} has no {} form", operator_name(node), options.scheme));
    } else if (calibrated && (any(node.operands(), is_unbounded) || is_unbounded(node.result()))) {
      keep(node, "the samples brought infinities, NaN or a mask's huge numbers there");
    }
  }
  keep_requested(options.keep_float);
  if (calibrated) {
    keep_attention();
    keep_mixed_outputs(calibration);
    keep_outlying();
  }
  for (const Node& node : graph_->nodes()) {
    if (role(node) != Role::kFloat && role(node) != Role::kMover) layers_.push_back(&node);
  }
  for (size_t i = 0; calibrated && i < floats.inputs.size(); ++i) {
    const Value input = graph_->inputs()[i];
    const std::string name = in_quotes(floats.inputs[i].name);
    require(!layers_.empty() || !is_unbounded(input),
            "nothing can be quantized, since the samples of input {} hold infinities", name);
    if (is_activation(input) && calibration[input.id()].seen.width() == 0) {
      notes_.push_back(formatted("input {} is zero in every sample; its range is a guess", name));
    }
  }
  if (layers_.empty()) notes_.emplace_back("the model has no layer to quantize");
  describe();
}

void Selection::keep(const Node& node, const std::string& reason) {
  if (role(node) != Role::kMover) kept_by_reason_[reason].push_back(&node);
  roles_[&node] = Role::kFloat;
}

void Selection::keep_requested(const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    const Pin pin{pattern};
    bool found = false;
    for (const Node& node : graph_->nodes()) {
      if (!find_pin({&pin, 1}, *node.origin(), node.op())) continue;
      found = true;
      if (role(node) == Role::kFloat) continue;
      if (role(node) != Role::kMover) kept_on_request_.push_back(&node);
      roles_[&node] = Role::kFloat;
    }
    require(found, "{} cannot be kept in float: it matches no layer and no operator",
            in_quotes(pattern));
  }
}

// Most of a softmax's results would round to zero, and runtimes fuse the float form into one step.
void Selection::keep_attention() {
  const auto source = [](Value x) {  // The product or softmax behind scales, masks and moves.
    const Node* node = x.producer();
    while (node && !is_product(*node) && !node->as<ops::Softmax>() &&
           (node->op().traits().elementwise || node->op().traits().moves_data)) {
      const Value first = node->operand(0);
      node = (is_activation(first) ? first : node->operands().back()).producer();
    }
    return node;
  };
  const auto mixes_activations = [&](const Node* node) {
    return node && role(*node) == Role::kProduct && !axis_of_scales(*node);
  };
  for (const Node& node : graph_->nodes()) {
    const Node* softmax = mixes_activations(&node) ? source(node.operand(0)) : nullptr;
    if (!softmax || !softmax->as<ops::Softmax>()) continue;
    for (const Node* product : {source(softmax->operand(0)), &node}) {
      if (mixes_activations(product)) keep(*product, "attention's weights need a float's range");
    }
  }
}

// One scale for boxes and scores would round every score to zero.
void Selection::keep_mixed_outputs(const Calibration& calibration) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Node* node = graph_->outputs()[i].producer();
    while (node && role(*node) == Role::kMover && !node->as<ops::Concat>()) {
      node = node->operand(0).producer();
    }
    if (!node || role(*node) != Role::kMover) continue;
    const Range whole = calibration[node->result().id()].seen;
    Range narrowest = whole;
    for (const Value part : node->operands()) {
      const Range range = calibration[part.id()].seen;
      if (range.width() > 0 && range.width() < narrowest.width()) narrowest = range;
    }
    if (narrowest.width() * kMixedRanges >= whole.width()) continue;
    roles_[node] = Role::kFloat;
    notes_.push_back(formatted(
        "output {} spans [{}, {}], but a part of it only [{}, {}]; its parts keep their own scales "
        "and are joined in float",
        in_quotes(outputs_[i].name), whole.min, whole.max, narrowest.min, narrowest.max));
  }
}

// A light layer that is not on a way from one product to another would round once more, and save
// no conversion. So a transformer's residual stream stays float, as its normalisations do.
void Selection::keep_outlying() {
  std::vector<bool> fed(static_cast<size_t>(graph_->num_values())), feeds = fed;
  const auto passes_on = [&](const Node& node) {
    return role(node) == Role::kLight || role(node) == Role::kMover;
  };
  for (const Value input : Values(graph_->inputs()).first(integer_inputs_)) fed[input.id()] = true;
  for (const Node& node : graph_->nodes()) {
    fed[node.result().id()] =
        role(node) == Role::kProduct ||
        (passes_on(node) && any(data_operands(node), [&](Value x) -> bool { return fed[x.id()]; }));
  }
  for (auto node = graph_->nodes().rbegin(); node != graph_->nodes().rend(); ++node) {
    feeds[node->result().id()] = any(node->result().uses(), [&](const Use& use) {
      if (!use.user) return is_integer_output(use);
      return role(*use.user) == Role::kProduct ||
             (passes_on(*use.user) && feeds[use.user->result().id()]);
    });
  }
  for (const Node& node : graph_->nodes()) {
    if (role(node) == Role::kLight && !(fed[node.result().id()] && feeds[node.result().id()])) {
      keep(node, "rounding there would save no conversion");
    }
  }
}

void Selection::describe() {
  for (const auto& [reason, nodes] : kept_by_reason_) {
    std::string names =
        comma_separated(std::span(nodes).first(std::min(nodes.size(), kNamedLayers)),
                        [](const Node* node) { return to_string(*node); });
    if (nodes.size() > kNamedLayers)
      names += formatted(" and {} more", nodes.size() - kNamedLayers);
    notes_.push_back(formatted("{} {} float, since {}: {}", nodes.size(),
                               nodes.size() == 1 ? "layer stays" : "layers stay", reason, names));
  }
}

NodeSet Selection::integer_nodes(const NodeSet& kept) const {
  NodeSet integer;
  for (const Node* layer : layers_) {
    if (role(*layer) != Role::kTable && !kept.contains(layer)) integer.insert(layer);
  }
  const auto is_mover = [&](const Node* node) {
    return node && role(*node) == Role::kMover && !kept.contains(node);
  };

  // How each mover's result is read in the end.
  NodeSet read_as_integers, read_as_floats;
  for (auto node = graph_->nodes().rbegin(); node != graph_->nodes().rend(); ++node) {
    if (!is_mover(&*node)) continue;
    for (const Use& use : node->result().uses()) {
      const bool directly = is_integer_output(use) || integer.contains(use.user);
      if (directly || read_as_integers.contains(use.user)) read_as_integers.insert(&*node);
      if (is_mover(use.user) ? read_as_floats.contains(use.user) : !directly) {
        read_as_floats.insert(&*node);
      }
    }
  }
  for (const Node& node : graph_->nodes()) {
    if (!is_mover(&node)) continue;
    const bool gets_integers =
        any(data_operands(node), [&](Value x) { return integer.contains(x.producer()); });
    const bool loses_nothing = gets_integers && data_operands(node).size() == 1;
    if (loses_nothing ||
        (gets_integers ? read_as_integers.contains(&node) : !read_as_floats.contains(&node))) {
      integer.insert(&node);
    }
  }
  return integer;
}

}  // namespace twite::quant
