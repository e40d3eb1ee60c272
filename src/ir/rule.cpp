#include "twite/rule.h"

#include <algorithm>
#include <list>

namespace twite {
namespace {

constexpr int kMaxSweeps = 8;
constexpr int kMaxRewritesPerNode = 64;  // Counting those of the nodes that replace it.
constexpr size_t kMaxLayers = 8;

using Position = std::list<Node>::iterator;

bool is_constant(const Node& node) { return node.result().constant() != nullptr; }

bool touches_floats(const Node& node) {
  const auto holds_floats = [](Value value) { return value && is_float(value.dtype()); };
  return std::any_of(node.operands().begin(), node.operands().end(), holds_floats) ||
         std::any_of(node.results().begin(), node.results().end(), holds_floats);
}

// Why no rule may rewrite the match, if there is a reason.
std::string_view objection(const Rule& rule, const Match& match) {
  if (match.leaks()) return "an inner value has other uses";
  bool exact = false;
  bool inexact = false;
  for (const Node* node : match.nodes()) {
    if (!node->op().traits().moves_data) (node->is_exact() ? exact : inexact) = true;
  }
  if (exact && (inexact || !rule.keeps_bits)) return "it is part of an integer operator";
  return {};
}

// Erases `start` if nothing uses it, then whatever only that used. Users come first in `erased`.
void erase_upstream(Graph& graph, Node& start, std::vector<const Node*>& erased) {
  const auto is_unused = [](Value value) { return value.uses().empty(); };
  std::vector<Node*> pending = {&start};
  while (!pending.empty()) {
    Node& node = *pending.back();
    pending.pop_back();
    if (node.is_erased() || !node.is_static() || !node.op().traits().pure ||
        !std::all_of(node.results().begin(), node.results().end(), is_unused)) {
      continue;
    }
    for (Value operand : node.operands()) {
      if (operand && operand.producer()) pending.push_back(operand.producer());
    }
    if (!is_constant(node)) erased.push_back(&node);
    graph.erase(node);
  }
}

// Quantize, dequantize and casts.
bool only_converts(const Node& node) {
  return node.op().traits().elementwise && node.operands().size() == 1 &&
         node.operand(0).dtype() != node.result().dtype();
}

// The first layer names the new nodes, so a convolution goes before the steps around it.
Origin merged_origin(std::vector<const Node*> replaced) {
  std::reverse(replaced.begin(), replaced.end());
  const auto lightness = [](const Node* node) {
    const Traits& traits = node->op().traits();
    if (traits.moves_data || only_converts(*node)) return 2;
    return traits.elementwise ? 1 : 0;
  };
  Origin merged;
  for (int tier = 0; tier <= 2; ++tier) {
    for (const Node* node : replaced) {
      if (lightness(node) != tier) continue;
      merged.exact |= node->origin()->exact;
      for (const Layer& layer : node->origin()->layers) {
        if (merged.layers.size() < kMaxLayers &&
            std::find(merged.layers.begin(), merged.layers.end(), layer) == merged.layers.end()) {
          merged.layers.push_back(layer);
        }
      }
    }
  }
  return merged;
}

class Driver {
 public:
  Driver(Graph& graph, std::span<const Rule> rules, const RuleObserver& observer)
      : graph_(graph), rules_(rules), observer_(observer) {}

  // A sweep meets the users of a rewritten node later on. Only a value that lost a use can open
  // a match behind it, and that is what another sweep is for.
  int64_t run() {
    bool settles = true;
    for (int sweep = 0; sweep < kMaxSweeps && settles; ++sweep) {
      const int64_t before = rewrites_;
      for (auto next = graph_.nodes().begin(); next != graph_.nodes().end();) {
        settles &= settle(next++);
      }
      if (rewrites_ == before) break;
    }
    return rewrites_;
  }

 private:
  // Rewrites a node and its replacements. Returns false if they would not stop changing.
  bool settle(Position start) {
    const int64_t limit = rewrites_ + kMaxRewritesPerNode;
    worklist_ = {start};
    while (!worklist_.empty() && rewrites_ < limit) {
      const Position node = worklist_.back();
      worklist_.pop_back();
      if (node->is_erased() || !node->is_static() || !node->op().traits().pure ||
          node->results().size() != 1 || is_constant(*node)) {
        continue;
      }
      for (const Rule& rule : rules_) {
        const auto accept = [&](Match& match) { return attempt(rule, match, node); };
        if (rule.pattern.match(node->result(), std::cref(accept))) break;
      }
    }
    return rewrites_ < limit;
  }

  bool attempt(const Rule& rule, Match& match, Position node) {
    if (const std::string_view why = objection(rule, match); !why.empty()) {
      return decline(rule, *node, why);
    }

    // What the new nodes replace is known only afterwards, so their origin is completed then.
    const auto origin = std::make_shared<Origin>(*node->origin());
    const Node* previous = node == graph_.nodes().begin() ? nullptr : &*std::prev(node);
    const Value root = match.root();
    Value replacement = build(rule, match, origin);
    if (replacement == root) {
      replacement = match.decline("nothing would change");
    } else if (replacement && replacement.type() != root.type()) {
      replacement =
          match.decline(formatted("it gives {}, not {}", replacement.type(), root.type()));
    }

    std::vector<Position> added;  // The last one first.
    for (Position p = node; p != graph_.nodes().begin() && &*--p != previous;) added.push_back(p);

    std::vector<const Node*> erased;
    if (replacement) {
      if (observer_.on_rewrite) observer_.on_rewrite(rule.name, *node);
      graph_.replace(root, replacement);
      erase_upstream(graph_, *node, erased);
      *origin = merged_origin(erased);
      origin->exact &= std::any_of(added.begin(), added.end(), [](Position p) {
        return !p->is_erased() && !is_constant(*p) && touches_floats(*p);
      });
      worklist_.insert(worklist_.end(), added.begin(), added.end());
      ++rewrites_;
    }
    for (Position p : added) erase_upstream(graph_, *p, erased);
    return replacement || decline(rule, *node, match.take_reason());
  }

  Value build(const Rule& rule, Match& match, std::shared_ptr<const Origin> origin) {
    const Graph::Scope scope(graph_, std::move(origin), &match.node());
    try {
      return rule.rewrite(match);
    } catch (const Error&) {
      rethrow_within(formatted("rule {} at {}", rule.name, match.node()));
    }
  }

  bool decline(const Rule& rule, const Node& node, std::string_view why) const {
    if (observer_.on_decline && !why.empty()) observer_.on_decline(rule.name, node, why);
    return false;
  }

  Graph& graph_;
  std::span<const Rule> rules_;
  const RuleObserver& observer_;
  std::vector<Position> worklist_;
  int64_t rewrites_ = 0;
};

}  // namespace

int64_t apply_rules(Graph& graph, std::span<const Rule> rules, const RuleObserver& observer) {
  return Driver(graph, rules, observer).run();
}

}  // namespace twite
