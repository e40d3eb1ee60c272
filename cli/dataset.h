// Turns --data and --test-data into samples.
#pragma once

#include <string>
#include <vector>

#include "options.h"
#include "twite/quantize.h"

namespace twite::cli {

// At most Options::samples of those in a file, or in a folder and the folders below it. Each file
// is read here once, so that a bad one stops the command at its start, and then on demand. The
// first sets the sizes that the model's inputs leave open.
Samples open_samples(const std::string& path, Model& model, const Options& options);

Samples random_samples(const Model& model, const Options& options);

}  // namespace twite::cli
