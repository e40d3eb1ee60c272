// Reads .onnx files.
#pragma once

#include <cstddef>
#include <span>

#include "formats/importer.h"

namespace twite::onnx {

// Whether the bytes start as an ONNX model does. The rest may be cut or damaged.
bool recognizes(std::span<const std::byte> file);

std::vector<std::string> operator_names();

Model import(const Source& source, const LoadOptions& options);

}  // namespace twite::onnx
