#include "twite/digest.h"

#include <array>
#include <atomic>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace twite {

Digest Digest::unique() {
  static std::atomic<int64_t> count = 0;
  return Digest().with("unique").with(++count);
}

Digest Digest::with(std::span<const std::byte> bytes) const {
  const XXH128_hash_t data = XXH3_128bits(bytes.data(), bytes.size());
  const std::array<uint64_t, 4> both = {low, high, data.low64, data.high64};
  const XXH128_hash_t result = XXH3_128bits(both.data(), sizeof(both));
  return {result.low64, result.high64};
}

}  // namespace twite
