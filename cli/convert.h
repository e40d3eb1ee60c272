// The first step of the commands that write a model.
#pragma once

#include "options.h"

namespace twite::cli {

// Loads IN and converts it as the options ask. Its notes are printed, and added to `notes`. Refuses
// an OUT that would overwrite it.
Model load_converted(const Options& options, std::vector<std::string>& notes);

}  // namespace twite::cli
