// Keeps tests short on a simulated device.
#pragma once

#include <memory>

#include "twite/graph.h"

namespace twite::testing {

// Whether TWITE_TEST_MAX_WORK, if it is set, leaves the current test enough to run this graph. Work
// is bytes and multiply-adds, and a fixed amount for compiling.
bool take_work(const std::shared_ptr<Graph>& graph);

}  // namespace twite::testing
