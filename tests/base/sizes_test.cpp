// Sizes that wrap in 32 bits: 5 GiB would pass for 1 GiB, which can be allocated.
#include "base/sizes.h"

#include <filesystem>
#include <fstream>

#include <gmock/gmock.h>
#include <unistd.h>

#include "base/file.h"
#include "base/scratch.h"
#include "base/slab.h"
#include "runtime/arena.h"
#include "twite/tensor.h"

namespace twite {
namespace {

constexpr int64_t kGiB = 1 << 30;

auto is_refused(const char* cause = "more memory than this machine can address") {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(cause));
}

// size() is 5 GiB on a 64-bit machine, and refused on others.
template <class Size>
void expect_five_gib(const Size& size, const char* cause = "than this machine can address") {
  if (sizeof(size_t) == 8) {
    EXPECT_EQ(uint64_t{size()}, uint64_t{5 * kGiB});
  } else {
    EXPECT_THAT(size, is_refused(cause));
  }
}

TEST(Sizes, StopAtTheLargestOffset) {
  EXPECT_EQ(checked_size(PTRDIFF_MAX), size_t{PTRDIFF_MAX});
  EXPECT_THAT([] { checked_size(PTRDIFF_MAX / 2 + 1, 2); }, is_refused());
  EXPECT_THAT([] { checked_size(uint64_t{1} << 62U, 4); }, is_refused());
  EXPECT_THAT([] { checked_size(-1); }, is_refused());
  EXPECT_THAT([] { Slab().take(SIZE_MAX); }, is_refused());
  expect_five_gib([] { return checked_size(kGiB, 5); });
}

TEST(Sizes, OfTensorsAndScratchDoNotWrap) {
  expect_five_gib([] { return Type{DType::kF32, {5, kGiB / 4}}.bytes(); }, "larger than the limit");
  EXPECT_THAT([] { Scratch<float>(17 * kGiB / 4); }, is_refused("more than the limit"));
}

TEST(Sizes, OfArenasDoNotWrap) {
  std::vector<Block> blocks(5, {kGiB});
  expect_five_gib([&] { return peak_live_bytes(blocks); });
  expect_five_gib([&] { return place_blocks(blocks).bytes; });
  blocks = {{SIZE_MAX}};
  EXPECT_THAT([&] { place_blocks(blocks); }, is_refused());
}

TEST(Sizes, OfFilesDoNotWrap) {
  const std::string path = formatted("{}twite-sparse-{}", ::testing::TempDir(), getpid());
  std::ofstream(path).close();
  std::filesystem::resize_file(path, 5 * kGiB);
  expect_five_gib([&] { return map_file(path).bytes.size(); });
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace twite
