// Float weights that come from f16, int8 or int4 numbers are stored as those.
#pragma once

#include "formats/tflite/write/subgraph.h"

namespace twite::tflite::writer {

// The f16 or quantized constant whose real values an f32 constant has. Null if there is none.
Constant::Ptr compact_form(const Constant& reals);

// Adds a compact constant to the graph, to be packed if its numbers fit four bits.
Value add_compact(Subgraph& subgraph, const Constant::Ptr& stored);

// Has builtins read such weights through a DEQUANTIZE.
void keep_constants_compact(Subgraph& subgraph);

}  // namespace twite::tflite::writer
