// Reads TensorFlow Lite models.
#pragma once

#include <cstddef>
#include <span>

#include "formats/importer.h"

namespace twite::tflite {

// Whether the bytes carry the format's identifier. They may still be damaged.
bool recognizes(std::span<const std::byte> bytes);

Model import(const Source& source, const LoadOptions& options);

}  // namespace twite::tflite
