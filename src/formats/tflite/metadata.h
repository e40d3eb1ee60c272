// What a TFLite model's metadata says about its inputs and outputs.
#pragma once

#include "formats/tflite/file.h"

namespace twite::tflite {

// Fills in the metadata of the inputs and outputs of `model`, which are those of the file's
// `subgraph`. A model runs without it, so metadata that is damaged or does not fit is left out.
void read_metadata(const File& file, int64_t subgraph, Model& model);

}  // namespace twite::tflite
