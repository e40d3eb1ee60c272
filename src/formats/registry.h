// How readers find the operators that an application has registered.
#pragma once

#include <optional>

#include "twite/registry.h"

namespace twite {

// The operator for a layer called `type`, if one is registered. Only then is `describe` called.
std::optional<Op> make_registered(std::string_view type,
                                  const std::function<CustomLayer()>& describe);

// What to say of an operator that is neither built in nor registered.
inline constexpr std::string_view kUnknownOperator =
    "unknown operator; register it with twite::register_operator";

}  // namespace twite
