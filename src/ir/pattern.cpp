#include "twite/pattern.h"

#include <algorithm>
#include <cmath>

namespace twite {

// With a node test, `parts` are the node's operands. Without one, they are alternatives.
struct Pattern::Term {
  Test test;
  NodeTest node_test;
  NodeTest commutes;
  std::vector<Pattern> parts;
  bool shared = false;

  bool admits(Value value) const {
    if (node_test) {
      const Node* node = value.producer();
      return node != nullptr && node->is_static() && !value.constant() &&
             node->results().size() == 1 && node_test(*node) &&
             node->operands().size() >= parts.size();
    }
    // A test may rely on what the pattern that it narrows has checked.
    return !test || ((parts.empty() || parts[0].term_->may_match(value)) && test(value));
  }

  // Whether it fits if its parts need not agree. Most attempts fail here, allocating nothing.
  bool may_match(Value value) const {
    if (!value || !admits(value)) return false;
    if (test) return true;
    const auto fits = [&](size_t part, Value to) { return parts[part].term_->may_match(to); };
    if (!node_test) {
      for (size_t i = 0; i < parts.size(); ++i) {
        if (fits(i, value)) return true;
      }
      return parts.empty();
    }
    const Node& node = *value.producer();
    size_t fitting = 0;
    while (fitting < parts.size() && fits(fitting, node.operand(fitting))) ++fitting;
    return fitting == parts.size() || (parts.size() == 2 && commutes && commutes(node) &&
                                       fits(0, node.operand(1)) && fits(1, node.operand(0)));
  }
};

// A list, on the stack, of what is still to be matched.
struct Pattern::Goal {
  const Term* term;
  Value value;
  const Goal* next;
};

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}

Pattern::Pattern() : Pattern(Term{}) {}

Pattern::Pattern(double number)
    : Pattern(Term{.test = [number](Value value) {
        const std::optional<double> scalar = scalar_of(value);
        return scalar && is_written_as(*scalar, number);
      }}) {}

Pattern Pattern::constant() {
  return Pattern(Term{.test = [](Value value) { return value.constant() != nullptr; }});
}

Pattern Pattern::node(NodeTest test, std::vector<Pattern> operands, NodeTest commutes) {
  return Pattern(Term{
      .node_test = std::move(test), .commutes = std::move(commutes), .parts = std::move(operands)});
}

Pattern Pattern::where(Test test) const {
  return Pattern(Term{.test = std::move(test), .parts = {*this}});
}

Pattern Pattern::shared() const {
  Term term = *term_;
  term.shared = true;
  return Pattern(std::move(term));
}

Pattern operator|(const Pattern& a, const Pattern& b) {
  return Pattern(Pattern::Term{.parts = {a, b}});
}

bool Pattern::match(Value value, const std::function<bool(Match&)>& accept) const {
  if (!term_->may_match(value)) return false;
  constexpr size_t kUsualBindings = 16;
  Match match;
  match.bindings_.reserve(kUsualBindings);
  const Goal goal{term_.get(), value, nullptr};
  return solve(&goal, match, accept);
}

bool Pattern::solve(const Goal* goal, Match& match, const std::function<bool(Match&)>& accept) {
  if (goal == nullptr) return accept(match);
  const Term& term = *goal->term;
  const Value value = goal->value;
  if (const Value bound = match.find(&term)) {
    return bound == value && solve(goal->next, match, accept);
  }
  if (!value || !term.admits(value)) return false;

  const auto solve_operands = [&](bool swapped) {
    std::vector<Goal> goals(term.parts.size());
    for (size_t i = 0; i < goals.size(); ++i) {
      goals[i] = {term.parts[i].term_.get(), value.producer()->operand(swapped ? 1 - i : i),
                  i + 1 < goals.size() ? &goals[i + 1] : goal->next};
    }
    return solve(goals.data(), match, accept);
  };
  const auto solve_alternative = [&](const Pattern& alternative) {
    const Goal instead{alternative.term_.get(), value, goal->next};
    return solve(&instead, match, accept);
  };

  match.bindings_.push_back({&term, value});
  bool solved = false;
  if (term.parts.empty()) {
    solved = solve(goal->next, match, accept);
  } else if (term.node_test) {
    const bool commutes =
        term.parts.size() == 2 && term.commutes && term.commutes(*value.producer());
    solved = solve_operands(false) || (commutes && solve_operands(true));
  } else {
    solved = std::any_of(term.parts.begin(), term.parts.end(), solve_alternative);
  }
  match.bindings_.pop_back();
  return solved;
}

Value Match::find(const Pattern::Term* term) const {
  for (const Binding& binding : bindings_) {
    if (binding.term == term) return binding.value;
  }
  return {};
}

Value Match::operator[](const Pattern& part) const { return find(part.term_.get()); }

std::vector<Node*> Match::nodes() const {
  std::vector<Node*> nodes;
  for (const Binding& binding : bindings_) {
    if (binding.term->node_test) nodes.push_back(binding.value.producer());
  }
  return nodes;
}

bool Match::leaks() const {
  const std::vector<Node*> inside = nodes();
  for (const auto& [term, value] : bindings_) {
    if (!term->node_test || term->shared || value == root()) continue;
    for (const Use& use : value.uses()) {
      if (std::find(inside.begin(), inside.end(), use.user) == inside.end()) return true;
    }
  }
  return false;
}

std::optional<double> scalar_of(Value value) {
  if (!value.constant() || value.type().elements() != 1 || value.element().is_quantized() ||
      value.dtype() == DType::kC64) {
    return std::nullopt;
  }
  return to_reals(value.constant()->load())[0];
}

bool is_written_as(double value, double number) {
  if (static_cast<float>(number) == number) return value == number;
  return std::abs(value - number) <= 1e-6 * std::abs(number);
}

}  // namespace twite
