// Reads a zip archive into memory. It may follow other data, as it does in a TFLite model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace twite::zip {

using Files = std::map<std::string, std::string, std::less<>>;  // Contents, by path in the archive.

inline constexpr uint64_t kMaxBytes = uint64_t{1} << 31;
inline constexpr uint64_t kMaxFiles = 10'000;

class Archive {
 public:
  // Throws Error if it is damaged, and Unsupported in a build without TWITE_WITH_ZIP.
  explicit Archive(const std::string& path);
  explicit Archive(std::span<const std::byte> bytes);  // They must outlast it.

  std::vector<std::string> names() const;
  uint64_t unpacked_bytes() const;  // As it claims.

  // Throws, before unpacking anything, if the files come to more than `max_bytes`.
  Files unpack(uint64_t max_bytes = kMaxBytes) const;

 private:
  std::shared_ptr<void> handle_;
};

}  // namespace twite::zip
