// A circle file is for onert, which lacks some of TFLite's kernels and has a few of its own.
#pragma once

#include "formats/tflite/write/subgraph.h"

namespace twite::tflite::writer {

// What stands for the node's result there, or null if it is written as for TFLite.
Value onert_form(const Node& node);

}  // namespace twite::tflite::writer
