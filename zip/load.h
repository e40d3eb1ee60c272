// load_model() for the clients, which also take an nnpackage as a zip archive.
#pragma once

#include "twite/model.h"

namespace twite::zip {

Model load_model(const std::string& path, const LoadOptions& options);
Model load_model(std::span<const std::byte> bytes, const LoadOptions& options);

}  // namespace twite::zip
