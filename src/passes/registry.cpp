#include "passes/registry.h"

#include <mutex>

namespace twite {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<RegisteredPass> passes;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

std::vector<Type> boundary_of(const Graph& graph) {
  std::vector<Type> types;
  for (const Value input : graph.inputs()) types.push_back(input.type());
  for (const Value output : graph.outputs()) types.push_back(output.type());
  return types;
}

}  // namespace

void RegisteredPass::run_checked(Graph& graph) const {
  try {
    const std::vector<Type> boundary = boundary_of(graph);
    run(graph);
    verify(graph);
    require(boundary_of(graph) == boundary, "it changed the graph's inputs or outputs");
  } catch (const Error&) {
    rethrow_within(formatted("pass {}", in_quotes(name)));
  }
}

void register_pass(std::string name, std::function<void(Graph&)> pass) {
  auto& [mutex, passes] = registry();
  const std::scoped_lock lock(mutex);
  std::erase_if(passes, [&](const RegisteredPass& old) { return old.name == name; });
  passes.push_back({std::move(name), std::move(pass)});
}

std::vector<RegisteredPass> registered_passes() {
  const std::scoped_lock lock(registry().mutex);
  return registry().passes;
}

bool has_registered_passes() { return !registered_passes().empty(); }

}  // namespace twite
