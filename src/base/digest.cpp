#include "twite/digest.h"

#include <array>
#include <atomic>
#include <chrono>

#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace twite {

Digest Digest::unique() {
  static std::atomic<int64_t> count = 0;
  // One that reaches a cache must not be met again by another process.
  static const int64_t start = std::chrono::system_clock::now().time_since_epoch().count();
  return Digest().with(start).with(getpid()).with(++count);
}

Digest Digest::with(std::span<const std::byte> bytes) const {
  const XXH128_hash_t data = XXH3_128bits(bytes.data(), bytes.size());
  const std::array<uint64_t, 4> both = {low, high, data.low64, data.high64};
  const XXH128_hash_t result = XXH3_128bits(both.data(), sizeof(both));
  return {result.low64, result.high64};
}

}  // namespace twite
