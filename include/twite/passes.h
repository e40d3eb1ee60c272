// The rewrites that hold on every back end.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "twite/graph.h"
#include "twite/rule.h"

#pragma GCC visibility push(default)
namespace twite {

struct OptimizeOptions {
  std::vector<std::string> disabled_rules;  // Names of rules or passes, or "all".
  std::function<void(std::string_view pass, const Graph& graph)> after_pass;
  std::function<void(std::string_view rule, const Node& node, std::string_view why)> on_decline;
  std::function<void(std::string_view rule, const Node& node)> on_rewrite;
};

// Rewrites the static nodes of `graph`. Its inputs and outputs keep their order and types.
void optimize(Graph& graph, const OptimizeOptions& options = {});

// Adds a pass to every optimisation from now on, in place of any added under the same name. These
// passes run in order before the built-in ones, once for each plan and on any thread. They may meet
// only a part of a model whose sizes depend on data, and must keep its input and output types.
void register_pass(std::string name, std::function<void(Graph&)> pass);

std::vector<std::string> pass_names();  // In the order in which they run.
std::vector<std::string> rule_names();

}  // namespace twite
#pragma GCC visibility pop
