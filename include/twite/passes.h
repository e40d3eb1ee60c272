// The rewrites that hold on every back end.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "twite/graph.h"
#include "twite/rule.h"

namespace twite {

struct OptimizeOptions {
  std::vector<std::string> disabled;  // Names of rules or passes, or "all".
  std::function<void(std::string_view pass, const Graph& graph)> after_pass;
  std::function<void(std::string_view rule, const Node& node, std::string_view why)> on_decline;
  std::function<void(std::string_view rule, const Node& node)> on_rewrite;
  std::vector<Rule> rules;  // The caller's own, tried before the others in "simplify" and "fuse".
};

// Rewrites the static nodes of `graph`. Its inputs and outputs keep their order and types.
void optimize(Graph& graph, const OptimizeOptions& options = {});

std::vector<std::string> pass_names();  // In the order in which they run.
std::vector<std::string> rule_names();

}  // namespace twite
