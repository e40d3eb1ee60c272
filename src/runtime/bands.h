// Joins steps into chains that work through an image in bands of rows, so that the tensors between
// them never leave the cache and threads need not wait for each other.
#pragma once

#include <vector>

#include "runtime/partition.h"

namespace twite {

// Each chain becomes one step, in the place of its last.
std::vector<AssignedStep> join_bands(std::vector<AssignedStep> steps, int threads);

}  // namespace twite
