// Named rewrite rules, and the driver that applies them.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "twite/pattern.h"

#pragma GCC visibility push(default)
namespace twite {

struct Rule {
  // Builds what replaces the match's root, or returns Match::decline().
  using Rewrite = std::function<Value(Match&)>;

  std::string name;  // Spellings of one idea may share it.
  Pattern pattern;
  Rewrite rewrite;
  bool keeps_bits = false;  // Rounds nothing differently, so it may touch Origin::exact nodes.
};

inline Rule rule(std::string name, Pattern pattern, Rule::Rewrite rewrite) {
  return {std::move(name), std::move(pattern), std::move(rewrite)};
}
inline Rule exact_rule(std::string name, Pattern pattern, Rule::Rewrite rewrite) {
  return {std::move(name), std::move(pattern), std::move(rewrite), true};
}

struct RuleObserver {
  std::function<void(std::string_view rule, const Node& node)> on_rewrite;
  std::function<void(std::string_view rule, const Node& node, std::string_view why)> on_decline;
};

// Applies the first rule that fits, at each static node, until none does. Returns how many times
// a rule fired. Takes time in proportion to the graph, even if the rules undo each other.
//
// A match is declined if it leaks, or if its replacement has another type. Nodes that a rewrite
// leaves unused are erased, and the new ones inherit their origins.
int64_t apply_rules(Graph& graph, std::span<const Rule> rules, const RuleObserver& observer = {});

}  // namespace twite
#pragma GCC visibility pop
