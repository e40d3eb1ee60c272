#include "formats/registry.h"

#include <mutex>

#include "twite/ops/composite.h"

namespace twite {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, OperatorMaker, std::less<>> makers;
};

// Made on first use, since applications may register from static initialisers.
Registry& registry() {
  static Registry instance;
  return instance;
}

OperatorMaker maker_of(std::string_view type) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().makers.find(type);
  return found != registry().makers.end() ? found->second : nullptr;
}

template <class T>
T single(const CustomLayer& layer, std::string_view name,
         std::vector<T> CustomLayer::Attribute::* field, std::optional<T> fallback) {
  const auto found = layer.attributes.find(name);
  if (found == layer.attributes.end()) {
    if (!fallback) fail("attribute {} is missing", in_quotes(name));
    return *std::move(fallback);
  }
  const std::vector<T>& values = found->second.*field;
  if (values.size() != 1) fail("attribute {} has the wrong type or length", in_quotes(name));
  return values[0];
}

}  // namespace

int64_t CustomLayer::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return single(*this, name, &Attribute::integers, fallback);
}

double CustomLayer::real(std::string_view name, std::optional<double> fallback) const {
  return single(*this, name, &Attribute::reals, fallback);
}

std::string CustomLayer::text(std::string_view name, std::optional<std::string> fallback) const {
  return single(*this, name, &Attribute::strings, std::move(fallback));
}

void register_operator(std::string type, OperatorMaker make) {
  const std::scoped_lock lock(registry().mutex);
  registry().makers[std::move(type)] = std::move(make);
}

std::optional<Op> make_registered(std::string_view type,
                                  const std::function<CustomLayer()>& describe) {
  const OperatorMaker make = maker_of(type);
  if (!make) return {};
  const CustomLayer layer = describe();
  // The composite holds the operator to the number of results that the layer has.
  return ops::Composite{std::string(type), static_cast<int>(layer.results.size()),
                        [op = make(layer)](Graph& graph, Values operands) {
                          return graph.add(op, {operands.begin(), operands.end()});
                        }};
}

}  // namespace twite
