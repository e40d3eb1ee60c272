// What a TFLite model's metadata says about its inputs and outputs.
#pragma once

#include "formats/tflite/file.h"

namespace twite::tflite {

// Fills in the metadata of the inputs and outputs of `model`, which are those of the file's
// `subgraph`. A model runs without it, so metadata that is damaged or does not fit is left out.
void read_metadata(const File& file, int64_t subgraph, Model& model);

// Twite's own metadata lists the float steps of integer layers (see Origin::exact), as pairs of
// uint32: a subgraph's index and an operator's.
inline constexpr const char* kExactOperators = "twite_exact_operators";
std::unordered_set<const schema::Operator*> exact_operators(const File& file);

}  // namespace twite::tflite
