#pragma once

#include "twite/graph.h"

namespace twite::cpu {

// Stores the graph's inner int8 activations as uint8, 128 higher, which changes no result. x86
// multiplies unsigned inputs by signed weights, so its kernels can then read them in place.
void make_activations_unsigned(Graph& graph);

}  // namespace twite::cpu
