// Enumerations by name.
#pragma once

#include <algorithm>
#include <span>

#include "twite/error.h"

namespace twite {

// The enumerator at the place of `name` among `names`.
template <class Enum>
Enum parse_choice(std::string_view what, std::string_view name,
                  std::span<const std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  fail("{} is no {}; the choices are {}", in_quotes(name), what, comma_separated(names));
}

}  // namespace twite
