// What the libFuzzer targets share. An Error is an answer; anything else that goes wrong is a
// finding.
#pragma once

#include <cstdint>
#include <span>

#include "twite/error.h"

namespace twite::fuzz {

inline constexpr size_t kMemoryLimit = size_t{8} << 20U;

void try_input(std::span<const std::byte> bytes);  // Each target defines it.

}  // namespace twite::fuzz
