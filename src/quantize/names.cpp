// The names of the quantizer's choices.
#include <array>

#include "twite/quantize.h"

namespace twite {
namespace {

using Names = std::span<const std::string_view>;

constexpr std::array<std::string_view, 6> kSchemes = {"int8", "uint8",        "int16x8",
                                                      "f16",  "weights-int8", "weights-int4"};
constexpr std::array<std::string_view, 3> kRanges = {"min-max", "percentile", "least-error"};

template <class Enum>
Enum parse(std::string_view what, std::string_view name, Names names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string choices;
  for (const std::string_view choice : names) choices.append(choices.empty() ? "" : ", ") += choice;
  fail("{} is no {}; the choices are {}", in_quotes(name), what, choices);
}

}  // namespace

Scheme parse_scheme(std::string_view name) { return parse<Scheme>("scheme", name, kSchemes); }
Ranges parse_ranges(std::string_view name) { return parse<Ranges>("kind of range", name, kRanges); }
std::string_view to_string(Scheme scheme) { return kSchemes.at(static_cast<size_t>(scheme)); }
std::string_view to_string(Ranges ranges) { return kRanges.at(static_cast<size_t>(ranges)); }
bool needs_calibration(Scheme scheme) { return scheme <= Scheme::kInt16x8; }

}  // namespace twite
