// The first step of the commands that write a model.
#pragma once

#include "options.h"

namespace twite::cli {

FileFormat output_format(const Options& options);

// Loads IN, and sets `convert` as the options ask.
Model load_source(const Options& options, ConvertOptions& convert);

}  // namespace twite::cli
