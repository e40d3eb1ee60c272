// A 128-bit fingerprint that stands in for data as a cache key.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#pragma GCC visibility push(default)
namespace twite {

struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  static Digest unique();  // Differs from every other digest in this process.

  // The digest of this one followed by more data.
  Digest with(std::span<const std::byte> bytes) const;
  Digest with(std::string_view text) const { return with(std::as_bytes(std::span(text))); }
  Digest with(int64_t number) const { return with(std::as_bytes(std::span(&number, 1))); }
  Digest with(const Digest& other) const { return with(std::as_bytes(std::span(&other, 1))); }

  bool operator==(const Digest&) const = default;

  struct Hash {
    size_t operator()(const Digest& digest) const { return static_cast<size_t>(digest.low); }
  };
};

}  // namespace twite
#pragma GCC visibility pop
