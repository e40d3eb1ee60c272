// Writes a model as a TFLite or circle file.
#pragma once

#include "formats/export.h"

namespace twite::tflite {

// The model's inputs must be static. Throws Unsupported if the file would pass 2 GB.
Exported write(const Model& model, bool circle);

}  // namespace twite::tflite
