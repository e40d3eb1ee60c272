// Matches the user's pins with nodes.
#pragma once

#include <span>

#include "twite/session.h"

namespace twite {

// The last pin that matches one of a node's layers, or its operator if it has none. Null if there
// is no such pin, or if it says "auto".
const Pin* find_pin(std::span<const Pin> pins, const Origin& origin, const Op& op);

// Throws if a pin matches nothing in the graph and its subgraphs.
void require_matches(std::span<const Pin> pins, const Graph& graph);

}  // namespace twite
