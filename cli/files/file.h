// Reads whole files. Failures throw Error with the path and the cause.
#pragma once

#include <string>

namespace twite::cli {

std::string read_file(const std::string& path);  // Pipes too.

}  // namespace twite::cli
