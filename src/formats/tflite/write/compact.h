// Float weights that come from f16, int8 or int4 numbers are stored as those.
#pragma once

#include "formats/tflite/write/subgraph.h"

namespace twite::tflite::writer {

// The compact form of a constant, if it has one of a type that DEQUANTIZE reads. Otherwise null.
Constant::Ptr storable_form(Value reals);

// Adds a compact constant to the graph, to be packed if its numbers fit four bits.
Value add_compact(Subgraph& subgraph, const Constant::Ptr& stored);

// Has builtins read such weights through a DEQUANTIZE.
void keep_constants_compact(Subgraph& subgraph);

}  // namespace twite::tflite::writer
