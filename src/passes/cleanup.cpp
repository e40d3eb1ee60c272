// Constant folding and common code.
#include <string>
#include <unordered_map>

#include "passes/rules.h"

namespace twite::passes {
namespace {

// Equal for nodes that compute the same.
Digest fingerprint(const Node& node) {
  Digest digest = Digest().with(to_string(node.op())).with(int64_t{node.is_exact()});
  for (Value operand : node.operands()) {
    digest = operand && operand.constant() ? digest.with(operand.constant()->digest())
                                           : digest.with(int64_t{operand ? operand.id() : -1});
  }
  return digest;
}

}  // namespace

void remove_common(Graph& graph) {
  std::unordered_map<Digest, const Node*, Digest::Hash> firsts;
  for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
    Node& node = *next++;
    if (!node.is_static() || !node.op().traits().pure) continue;
    const auto [first, is_new] = firsts.emplace(fingerprint(node), &node);
    if (is_new) continue;
    for (size_t i = 0; i < node.results().size(); ++i) {
      graph.replace(node.result(i), first->second->result(i));
    }
    graph.erase(node);
  }
}

// A constant already knows how to compute itself, so its producer has only to be cut off.
void fold_constants(Graph& graph) {
  std::unordered_map<Digest, Value, Digest::Hash> folded;
  const auto fold = [&](Value value) {
    if (!value || !value.constant()) return;
    Value& first = folded[value.constant()->digest()];
    if (!first) first = value.producer() ? graph.add_constant(value.constant()) : value;
    if (value != first) graph.replace(value, first);
  };
  for (const Node& node : graph.nodes()) {
    for (size_t i = 0; i < node.operands().size(); ++i) fold(node.operand(i));
    for (Value result : node.results()) fold(result);
  }
  graph.erase_unused();
}

}  // namespace twite::passes
