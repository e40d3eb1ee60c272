// Keeps a command's results off the files that it reads.
#pragma once

#include "options.h"

namespace twite::cli {

// Throws if a file that the options name as a result is one of `sources`.
void protect(const std::vector<std::string>& sources, const Options& options);

Model load_protected(const Options& options, const LoadOptions& load);  // Loads MODEL or IN.
inline Model load_protected(const Options& options) {
  return load_protected(options, options.load);
}

}  // namespace twite::cli
