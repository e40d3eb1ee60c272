// Reads a zip archive into memory. It may follow other data, as it does in a TFLite model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace twite::zip {

using Files = std::map<std::string, std::string, std::less<>>;  // Contents, by path in the archive.

inline constexpr uint64_t kMaxBytes = uint64_t{1} << 31;
inline constexpr uint64_t kMaxFiles = 10'000;

// Every file of the archive. Throws Error if it is damaged or, before unpacking anything, if the
// files come to more than `max_bytes`. Throws Unsupported in a build without TWITE_WITH_ZIP.
Files unpack(const std::string& path, uint64_t max_bytes = kMaxBytes);
Files unpack(std::span<const std::byte> archive, uint64_t max_bytes = kMaxBytes);

}  // namespace twite::zip
