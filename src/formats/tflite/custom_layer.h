// The options of custom operators.
#pragma once

#include "formats/tflite/file.h"
#include "twite/registry.h"

namespace twite::tflite {

// Options that are not a sound FlexBuffers map give no attributes: their layout is their own.
CustomLayer custom_layer(const schema::Operator& op, Types results = {});

}  // namespace twite::tflite
