// Tensors with an axis whose size depends on data, such as the result of WHERE.
//
// While it is written, such an axis has the greatest size that it can take. Only operators that are
// the same for every size may read it: for any other, that size would end up in the file.
#pragma once

#include "formats/tflite/write/subgraph.h"

namespace twite::tflite::writer {

// Notes the varying axis of a builtin's result, and frees its operands of that size, or throws.
void follow_varying_axis(Subgraph& subgraph, Node& node);

// Throws if what stands for a node's results has been computed from a varying size itself.
void require_size_unread(Subgraph& subgraph, const Node& node, Values results);

}  // namespace twite::tflite::writer
