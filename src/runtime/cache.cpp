// An item's key says all that it was made from, so none can be taken for another's. What is
// known of the model here only decides where items lie, and when old ones are cleared away.
#include "runtime/cache.h"

#include <filesystem>

namespace twite {
namespace {

namespace fs = std::filesystem;

Digest weights_of(const Graph& graph) {
  Digest digest;
  for (const Node& node : graph.nodes()) {
    for (const Value operand : node.operands()) {
      if (operand && operand.constant()) digest = digest.with(operand.constant()->digest());
    }
  }
  return digest.with(std::ssize(graph.nodes()));
}

}  // namespace

std::unique_ptr<Store> open_cache(const Model& model, const SessionOptions& options, int threads,
                                  const Digest& device) {
  if (options.cache.empty()) return nullptr;
  require(options.cache.find('\0') == std::string::npos, "the cache folder {} is not a path",
          in_quotes(options.cache));
  const Digest weights = weights_of(*model.graph);
  std::error_code error;
  const fs::path file = fs::absolute(model.name, error);
  const int64_t written = fs::last_write_time(file, error).time_since_epoch().count();

  // A file's new contents take the place of its old ones. A model in memory has no such history.
  Digest place = error ? weights : Digest().with(file.lexically_normal().native());
  place = place.with(model.signature)
              .with(instruction_set())
              .with(threads)
              .with(device)
              .with(static_cast<int64_t>(options.backend))
              .with(static_cast<int64_t>(options.precision));
  for (const TensorInfo& input : model.inputs) place = place.with(to_string(input.type));
  for (const std::string& rule : options.disabled_rules) place = place.with(rule);
  for (const Pin& pin : options.pins) {
    place = place.with(pin.layers).with(static_cast<int64_t>(pin.backend));
  }
  const Digest stamp = place.with(build_id()).with(version()).with(weights).with(written);
  // The process may change its working folder before the next plan is saved.
  return std::make_unique<Store>(fs::absolute(options.cache, error) / to_hex(place), stamp);
}

}  // namespace twite
