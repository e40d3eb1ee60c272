// A rewritten head is stored under a digest of the whole graph that the rewrites started from, so
// it does not matter how that was made: from a file, by hand or by an application's composites.
#include "runtime/prepare.h"

#include <algorithm>

#include "formats/snapshot/snapshot.h"
#include "passes/registry.h"

namespace twite {
namespace {

using snapshot::Baseline;

// Whether specialising and splitting it would only copy it.
bool is_its_own_head(const Graph& graph, Types inputs, std::span<const Constant::Ptr> contents) {
  return std::count(contents.begin(), contents.end(), nullptr) == std::ssize(contents) &&
         std::equal(inputs.begin(), inputs.end(), graph.inputs().begin(), graph.inputs().end(),
                    [](const Type& type, Value input) { return type == input.type(); }) &&
         std::all_of(graph.nodes().begin(), graph.nodes().end(),
                     [](const Node& node) { return node.is_static(); });
}

std::unique_ptr<Graph> restore(const Baseline& baseline, const Digest& key, Store& store) try {
  const std::optional<SharedBytes> found = store.find(key);
  return found ? baseline.restore(found->bytes) : nullptr;
} catch (const Error&) {
  return nullptr;
}

void save(const Baseline& baseline, const Graph& head, const Digest& key, Store& store) {
  std::optional<std::string> bytes = baseline.save(head);
  if (!bytes) return;
  const auto owner = std::make_shared<const std::string>(std::move(*bytes));
  store.offer(key, {std::as_bytes(std::span(*owner)), owner});
}

}  // namespace

SplitGraph prepare_stage(const Graph& graph, Types inputs, std::span<const Constant::Ptr> contents,
                         const Rewrites& rewrites, Store* store) {
  const auto split = [&] { return split_stage(specialize(graph, inputs, contents)); };
  SplitGraph stage = is_its_own_head(graph, inputs, contents) ? SplitGraph() : split();

  // No key covers the code of an application's passes.
  const std::optional<Baseline> baseline = store != nullptr && !has_registered_passes()
                                               ? Baseline::of(stage.head ? *stage.head : graph)
                                               : std::nullopt;
  const Digest key = baseline ? baseline->digest().with(rewrites.backend.name()) : Digest();
  if (std::unique_ptr<Graph> head = baseline ? restore(*baseline, key, *store) : nullptr) {
    return {std::move(head), std::move(stage.rest)};
  }

  if (!stage.head) stage = split();
  optimize(*stage.head, rewrites.options);
  rewrites.backend.prepare(*stage.head);
  // Another thread may have registered a pass meanwhile.
  if (baseline && !has_registered_passes()) save(*baseline, *stage.head, key, *store);
  return stage;
}

}  // namespace twite
