// Reads nnpackages: a manifest, and the circle or TFLite models that it connects.
#pragma once

#include "twite/package.h"

namespace twite::nnpackage {

Model import(const PackageReader& read, const LoadOptions& options);

}  // namespace twite::nnpackage
