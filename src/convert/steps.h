// The steps of a conversion.
#pragma once

#include "twite/convert.h"

namespace twite::conversion {

// Whether a convolution or a matrix product has weights that the file stores in 16 or 8 bits.
bool has_compact_weights(const Graph& graph);

// Makes widening the last step in the derivation of each such constant, where writers look for it.
void widen_weights_last(Graph& graph);

}  // namespace twite::conversion
