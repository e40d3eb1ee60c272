#include "formats/nnpackage/manifest.h"

#include <charconv>

#include <nlohmann/json.hpp>

#include "twite/error.h"

namespace twite::nnpackage {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxBytes = 1 << 20;

// An absent list is empty.
std::span<const Json> list(const Json& object, const char* key) {
  require(object.is_object(), "{} should be in an object, not in a JSON {}", in_quotes(key),
          object.type_name());
  const auto found = object.find(key);
  if (found == object.end()) return {};
  require(found->is_array(), "{} is not a list", in_quotes(key));
  return found->get_ref<const Json::array_t&>();
}

const std::string& text(const Json& item, const char* key) {
  require(item.is_string(), "{} has a JSON {} in place of a string", in_quotes(key),
          item.type_name());
  return item.get_ref<const std::string&>();
}

Endpoint endpoint(const Json& item, const char* key, size_t models) {
  const std::string& given = text(item, key);
  const char* next = given.data();
  const char* const end = next + given.size();
  const auto number = [&](bool last) {
    size_t value = 0;
    const auto [stop, error] = std::from_chars(next, end, value);
    require(error == std::errc() && (last ? stop == end : stop != end && *stop == ':'),
            "{} has {}, which is not model:subgraph:index", in_quotes(key), in_quotes(given));
    next = last ? stop : stop + 1;
    return value;
  };
  const size_t model = number(false);
  const size_t subgraph = number(false);
  const size_t index = number(true);
  require(model < models, "{} has {}, but the last model is {}", in_quotes(key), given, models - 1);
  if (subgraph != 0) {
    unsupported("{} has {}, but only subgraph 0 can be connected", in_quotes(key), given);
  }
  return {model, index};
}

}  // namespace

std::string to_string(const Endpoint& endpoint) {
  return formatted("{}:0:{}", endpoint.model, endpoint.index);
}

Manifest parse_manifest(std::span<const std::byte> bytes) {
  require(bytes.size() <= kMaxBytes, "it is larger than {} bytes", kMaxBytes);
  Json root;
  try {
    root = Json::parse(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  } catch (const Json::exception& error) {
    fail("it is not JSON: {}", in_quotes(error.what()));
  }

  Manifest manifest;
  for (const Json& item : list(root, "models")) manifest.models.push_back(text(item, "models"));
  require(!manifest.models.empty(), "it lists no \"models\"");
  const auto endpoints = [&](const Json& object, const char* key) {
    std::vector<Endpoint> result;
    for (const Json& item : list(object, key)) {
      result.push_back(endpoint(item, key, manifest.models.size()));
    }
    return result;
  };
  manifest.inputs = endpoints(root, "pkg-inputs");
  manifest.outputs = endpoints(root, "pkg-outputs");
  for (const Json& edge : list(root, "model-connect")) {
    require(edge.contains("from") && edge.contains("to"),
            R"(each "model-connect" needs a "from" and a "to")");
    const Endpoint from = endpoint(edge["from"], "from", manifest.models.size());
    for (const Endpoint& to : endpoints(edge, "to")) manifest.connections.push_back({from, to});
  }
  require(!manifest.outputs.empty() || (manifest.inputs.empty() && manifest.connections.empty()),
          "it connects models, but lists no \"pkg-outputs\"");
  return manifest;
}

}  // namespace twite::nnpackage
