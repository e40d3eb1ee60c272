// Reads TensorFlow Lite models, and circle, which is a dialect of the same format.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "formats/importer.h"

namespace twite::tflite {

// Whether the bytes carry either format's identifier. They may still be damaged.
bool recognizes(std::span<const std::byte> bytes);

// TFLite's operators, custom ones included, or those that circle adds.
std::vector<std::string> operator_names(bool of_circle);

// Reads the model that a RUN_MODEL operator names.
using Loader = std::function<Model(const std::string& location, const LoadOptions& options)>;

Model import(const Source& source, const LoadOptions& options, const Loader& load);

}  // namespace twite::tflite
