// Copies between the host and the device.
#pragma once

#include "runtime/partition.h"

namespace twite {

// Orders the steps so that the sides take few turns, and adds a step for each value that is read on
// the side that did not make it. The graph's inputs go first, and its outputs come back last.
std::vector<AssignedStep> with_transfers(const Graph& graph, std::vector<AssignedStep> steps);

}  // namespace twite
