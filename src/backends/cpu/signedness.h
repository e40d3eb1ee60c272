#pragma once

#include "twite/graph.h"

namespace twite::cpu {

// Stores the graph's inner 8-bit activations as `dtype`, int8 or uint8, so that kernels which
// multiply that kind read them in place. Zero points move by 128, and no result changes.
void store_activations_as(DType dtype, Graph& graph);

}  // namespace twite::cpu
