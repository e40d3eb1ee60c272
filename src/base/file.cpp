#include "base/file.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <optional>
#include <system_error>
#include <thread>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapping.h"
#include "base/sizes.h"
#include "twite/error.h"

namespace twite {
namespace {

[[noreturn]] void fail_from_errno(std::string_view action) {
  fail("cannot {} the file: {}", action, std::generic_category().message(errno));
}

// The deleter of a mapped file, by which its owner is recognised.
struct Mapping {
  std::span<std::byte> bytes;
  struct stat status;

  void operator()(void* data) const { munmap(data, bytes.size()); }
};

// What the file system says of a file, if any later write is sure to change it.
std::optional<Digest> stamp_of(const struct stat& status) {
  using namespace std::chrono;
  constexpr milliseconds kTick(20);  // File times advance in steps of up to 10 ms.
  const nanoseconds changed = seconds(status.st_ctim.tv_sec) + nanoseconds(status.st_ctim.tv_nsec);
  const nanoseconds age = system_clock::now().time_since_epoch() - changed;
  // Whole seconds mean a coarse file system, or an image whose times are all alike.
  if (status.st_ctim.tv_nsec == 0 || age < -kTick) return {};
  std::this_thread::sleep_for(kTick - age);
  return Digest()
      .with(static_cast<int64_t>(status.st_dev))
      .with(static_cast<int64_t>(status.st_ino))
      .with(status.st_mtim.tv_sec)
      .with(status.st_mtim.tv_nsec)
      .with(changed.count());
}

}  // namespace

SharedBytes map_file(const std::string& path) {
  require(path.find('\0') == std::string::npos, "the path contains a null character");
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_from_errno("open");
  const auto close_file = [](const int* file) { close(*file); };
  const std::unique_ptr<const int, decltype(close_file)> closer(&descriptor);

  struct stat status{};
  if (fstat(descriptor, &status) != 0) fail_from_errno("read");
  require(!S_ISDIR(status.st_mode), "it is a folder, not a file");
  require(S_ISREG(status.st_mode), "it is not a regular file");
  const size_t size = checked_size(status.st_size);
  if (size == 0) return {};

  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) fail_from_errno("map");
  const Mapping mapping{{static_cast<std::byte*>(data), size}, status};
  return {mapping.bytes, std::shared_ptr<void>(data, mapping)};
}

Digest identity_of(const SharedBytes& data) {
  constexpr size_t kPiece = size_t{1} << 20U, kSamples = 16, kSampleBytes = 1024;
  const Mapping* mapping = std::get_deleter<Mapping>(data.owner);
  const size_t size = data.bytes.size();
  const bool is_large_file = mapping != nullptr && size == mapping->bytes.size() && size > kPiece;
  const std::optional<Digest> stamp = is_large_file ? stamp_of(mapping->status) : std::nullopt;
  const size_t step = stamp ? size / kSamples : kPiece, length = stamp ? kSampleBytes : kPiece;
  Digest digest = stamp.value_or(Digest()).with(std::ssize(data.bytes));
  for (size_t start = 0; start < size; start += step) {
    const SharedBytes piece{data.bytes.subspan(start, std::min(length, size - start)), data.owner};
    digest = digest.with(piece.bytes);
    if (is_large_file && !stamp) release_pages(piece);
  }
  return digest;
}

void release_pages(const SharedBytes& data) {
  constexpr size_t kWindow = size_t{64}
                             << 10U;  // A fault maps its neighbours, and no page is larger.
  const Mapping* mapping = std::get_deleter<Mapping>(data.owner);
  if (mapping == nullptr) return;
  const auto file = reinterpret_cast<uintptr_t>(mapping->bytes.data());
  const auto start = reinterpret_cast<uintptr_t>(data.bytes.data());
  const uintptr_t first = std::max(file, start / kWindow * kWindow);
  const uintptr_t end =
      std::min(file + mapping->bytes.size(), round_up(start + data.bytes.size(), kWindow));
  if (first < end) madvise(&mapping->bytes[first - file], end - first, MADV_DONTNEED);
}

}  // namespace twite
