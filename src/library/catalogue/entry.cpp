#include "library/catalogue/entry.h"

#include <algorithm>
#include <cmath>

namespace twite {
namespace {

using Parameter = NamedOperator::Parameter;
using Kind = Parameter::Kind;

// The setting in the type that its kind is read as, or nothing if it is of another kind.
std::optional<Setting> converted(Kind kind, Setting setting) {
  if (const auto* whole = std::get_if<int64_t>(&setting)) {
    if (kind == Kind::kIntegers) return std::vector{*whole};
    if (kind != Kind::kInteger) setting = static_cast<double>(*whole);
  }
  if (kind == Kind::kReals) {
    if (const auto* real = std::get_if<double>(&setting)) return std::vector{*real};
    if (const auto* wholes = std::get_if<std::vector<int64_t>>(&setting)) {
      return std::vector<double>(wholes->begin(), wholes->end());
    }
  }
  // The kinds are in the order of the variant's types.
  return setting.index() == static_cast<size_t>(kind) + 1 ? std::optional(setting) : std::nullopt;
}

Setting checked(const Parameter& parameter, const Setting* given) {
  constexpr std::array kKinds = {"true or false",      "an integer",        "a number",   "a word",
                                 "a list of integers", "a list of numbers", "a data type"};
  if (given == nullptr || given->index() == 0) {
    require(parameter.usual.has_value(), "{} must be given", parameter.name);
    given = &*parameter.usual;
    if (given->index() == 0) return {};
  }
  const std::optional<Setting> setting = converted(parameter.kind, *given);
  require(setting.has_value(), "{} must be {}", parameter.name,
          kKinds.at(static_cast<size_t>(parameter.kind)));
  if (const auto* word = std::get_if<std::string>(&*setting)) {
    const std::vector<std::string_view>& choices = parameter.choices;
    if (std::count(choices.begin(), choices.end(), *word) == 0) {
      fail("{} cannot be {}; the choices are {}", parameter.name, in_quotes(*word),
           comma_separated(choices));
    }
  }
  return *setting;
}

void require_operands(const NamedOperator& entry, Values operands) {
  const bool has_list = !entry.operands.empty() && entry.operands.back().is_list;
  require(has_list || operands.size() <= entry.operands.size(), "it takes {} operands, not {}",
          entry.operands.size(), operands.size());
  for (size_t i = 0; i < std::max(entry.operands.size(), operands.size()); ++i) {
    const NamedOperator::Operand& operand = entry.operands[std::min(i, entry.operands.size() - 1)];
    require(operand.is_optional || (i < operands.size() && operands[i]), "{} is missing",
            operand.name);
  }
}

}  // namespace

Computation NamedOperator::with(const Settings& settings) const try {
  Settings all;
  for (const Parameter& parameter : parameters) {
    const auto given = settings.find(parameter.name);
    all.emplace(parameter.name,
                checked(parameter, given == settings.end() ? nullptr : &given->second));
  }
  for (const auto& [key, value] : settings) {
    if (all.contains(key)) continue;
    fail("it has no setting {}; it has {}", in_quotes(key),
         comma_separated(parameters, [](const Parameter& parameter) { return parameter.name; }));
  }
  return [entry = *this, all](Graph& graph, Values values) {
    try {
      require_operands(entry, values);
      return entry.build({entry, all, graph, values});
    } catch (const Error&) {
      rethrow_within(entry.name);
    }
  };
} catch (const Error&) {
  rethrow_within(name);
}

const Setting& CatalogueCall::setting(std::string_view name) const {
  const auto found = settings_.find(name);
  require(found != settings_.end(), "it has no setting {}", name);
  return found->second;
}

size_t CatalogueCall::position(std::string_view name) const {
  const auto& word = get<std::string>(name);
  const auto parameter = std::find_if(entry_.parameters.begin(), entry_.parameters.end(),
                                      [&](const Parameter& other) { return other.name == name; });
  return std::find(parameter->choices.begin(), parameter->choices.end(), word) -
         parameter->choices.begin();
}

float CatalogueCall::real(std::string_view name) const {
  require(!std::isnan(precise(name)), "{} is not a number", name);
  return static_cast<float>(precise(name));
}

Dims CatalogueCall::dims(std::string_view name, int count) const {
  const Dims given = dims(name);
  require(given.size() == 1 || given.size() == count, "{} needs 1 or {} numbers, not {}", name,
          count, given);
  return given.size() == 1 ? Dims::filled(count, given[0]) : given;
}

std::optional<Element> CatalogueCall::element(std::string_view name) const {
  return has(name) ? std::optional(get<Element>(name)) : std::nullopt;
}

namespace catalogue {

Parameter flag(std::string_view name, bool usual) { return {name, Kind::kFlag, usual}; }
Parameter integer(std::string_view name, std::optional<Setting> usual) {
  return {name, Kind::kInteger, std::move(usual)};
}
Parameter real(std::string_view name, std::optional<Setting> usual) {
  return {name, Kind::kReal, std::move(usual)};
}
Parameter integers(std::string_view name, std::optional<Setting> usual) {
  return {name, Kind::kIntegers, std::move(usual)};
}
Parameter reals(std::string_view name, std::optional<Setting> usual) {
  return {name, Kind::kReals, std::move(usual)};
}
Parameter element(std::string_view name, std::optional<Setting> usual) {
  return {name, Kind::kElement, std::move(usual)};
}
Parameter choice(std::string_view name, std::vector<std::string_view> choices) {
  const std::string first(choices.at(0));
  return {name, Kind::kChoice, first, std::move(choices)};
}

NamedOperator& Catalogue::add(std::string_view name, std::string_view summary,
                              std::string_view operands, std::vector<Parameter> parameters,
                              Builder builder) {
  NamedOperator& entry = entries.emplace_back(
      NamedOperator{name, summary, {}, std::move(parameters), std::move(builder.function)});
  while (!operands.empty()) {
    const std::string_view word = operands.substr(0, operands.find(' '));
    operands.remove_prefix(std::min(operands.size(), word.size() + 1));
    const size_t first = word.find_first_not_of('#'), last = word.find_last_not_of("?*");
    entry.operands.push_back({word.substr(first, last + 1 - first), word.ends_with('?'), first > 0,
                              word.ends_with('*')});
  }
  return entry;
}

}  // namespace catalogue
}  // namespace twite
