// Read-only bytes that something keeps alive, such as a mapped file.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace twite {

struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

// Throws Error with the cause, but not the path, if this is no readable regular file.
SharedBytes map_file(const std::string& path);

}  // namespace twite
