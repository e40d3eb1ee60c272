// The order of the passes.
#include "twite/passes.h"

namespace twite {

void optimize(Graph& graph, const OptimizeOptions& options) {
  for (const std::string& name : options.disabled) {
    if (name == "all" || name == "fold-constants") return;
  }
  for (Node& node : graph.nodes()) {
    for (Value result : node.results()) {
      if (result.constant()) graph.replace(result, graph.add_constant(result.constant()));
    }
  }
  graph.erase_unused();
  if (options.after_pass) options.after_pass("fold-constants", graph);
}

std::vector<std::string> pass_names() { return {"fold-constants"}; }
std::vector<std::string> rule_names() { return {}; }

}  // namespace twite
