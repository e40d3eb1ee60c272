#include "base/store.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <utility>

#include <unistd.h>

#include "base/buffer.h"
#include "twite/error.h"

namespace twite {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPackSuffix = ".pack";
constexpr std::string_view kUnfinishedSuffix = ".part";
constexpr std::chrono::hours kAbandonedAfter(1);
constexpr size_t kWriteBytes = size_t{2} << 20U;  // Whole huge pages are the quickest to map.

// A pack is a header, a record for each item, and the items, each on a cache-line boundary.
struct Header {
  std::array<char, 8> magic = {'t', 'w', 'i', 't', 'e', 'p', 'a', 'k'};
  uint64_t format = 1;
  Digest stamp;
  uint64_t count = 0;
  uint64_t file_size = 0;
  Digest checksum;  // Of the records.

  bool operator==(const Header&) const = default;
};

struct Record {
  Digest key;
  Digest checksum;  // Of the item.
  uint64_t offset = 0;
  uint64_t size = 0;

  std::span<const std::byte> in(const SharedBytes& file) const {
    return file.bytes.subspan(static_cast<size_t>(offset), static_cast<size_t>(size));
  }
};

static_assert(sizeof(Header) == 64 && sizeof(Record) == 48);

Header header_of(const Digest& stamp, std::span<const Record> records, uint64_t file_size) {
  return {.stamp = stamp,
          .count = records.size(),
          .file_size = file_size,
          .checksum = Digest().with(std::as_bytes(records))};
}

// As many as the header claims and the file can hold.
std::span<const Record> records_of(const SharedBytes& file) {
  const auto* header = reinterpret_cast<const Header*>(file.bytes.data());
  const size_t most = (file.bytes.size() - sizeof(Header)) / sizeof(Record);
  return {reinterpret_cast<const Record*>(header + 1),
          static_cast<size_t>(std::min<uint64_t>(header->count, most))};
}

bool has_sound_index(const SharedBytes& file, const Digest& stamp) {
  const size_t size = file.bytes.size();
  if (size < sizeof(Header)) return false;
  const std::span<const Record> records = records_of(file);
  return *reinterpret_cast<const Header*>(file.bytes.data()) == header_of(stamp, records, size) &&
         std::all_of(records.begin(), records.end(), [&](const Record& record) {
           return record.offset % kAlignment == 0 && record.offset <= size &&
                  record.size <= size - record.offset;
         });
}

bool has_sound_items(const SharedBytes& file) {
  const std::span<const Record> records = records_of(file);
  return std::all_of(records.begin(), records.end(), [&](const Record& record) {
    return Digest().with(record.in(file)) == record.checksum;
  });
}

std::error_code last_error() { return {errno, std::generic_category()}; }

[[noreturn]] void fail_to_write(const std::string& folder, const std::error_code& error) {
  fail("cannot write to the cache folder {}: {}", in_quotes(folder), error.message());
}

// There is no fsync: what a power cut leaves behind fails its checksums.
std::error_code write_atomically(const std::string& path,
                                 std::span<const std::span<const std::byte>> parts) {
  const std::string unfinished =
      formatted("{}.{}{}", path, to_hex(Digest::unique()), kUnfinishedSuffix);
  const Buffer buffer(kWriteBytes);
  std::FILE* file = std::fopen(unfinished.c_str(), "wbxe");
  if (file == nullptr) return last_error();
  std::setvbuf(file, reinterpret_cast<char*>(buffer.data()), _IOFBF, buffer.size());
  std::error_code error;
  for (const std::span<const std::byte> part : parts) {
    if (error || part.empty()) continue;
    if (std::fwrite(part.data(), part.size(), 1, file) != 1) error = last_error();
  }
  if (std::fclose(file) != 0 && !error) error = last_error();
  if (!error) fs::rename(unfinished, path, error);
  if (error) unlink(unfinished.c_str());
  return error;
}

}  // namespace

std::string to_hex(const Digest& digest) {
  std::array<char, 33> text{};
  std::snprintf(text.data(), text.size(), "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
  return text.data();
}

Store::Store(std::string folder, const Digest& stamp) : folder_(std::move(folder)), stamp_(stamp) {
  std::error_code error;
  if (fs::create_directories(folder_, error); error) fail_to_write(folder_, error);
  for (fs::directory_iterator file(folder_, error), end; file != end; file.increment(error)) {
    const std::string path = file->path();
    const bool is_abandoned =
        path.ends_with(kUnfinishedSuffix) &&
        file->last_write_time(error) < fs::file_time_type::clock::now() - kAbandonedAfter;
    if (is_abandoned || (path.ends_with(kPackSuffix) && !open_unless_damaged(path)))
      unlink(path.c_str());
  }
  has_sufficed_ = !packs_.empty();
  if (packs_.empty() && access(folder_.c_str(), W_OK) != 0) fail_to_write(folder_, last_error());
}

bool Store::open_unless_damaged(const std::string& path) try {
  const SharedBytes file = map_file(path);
  if (!has_sound_index(file, stamp_)) return false;
  Pack& pack = packs_.emplace_back(Pack{path, file});
  for (const Record& record : records_of(file)) {
    items_.emplace(record.key, Item{&pack, record.in(file)});
  }
  return true;
} catch (const Error&) {
  return true;  // It may be sound, and this process only short of descriptors or memory.
}

std::optional<SharedBytes> Store::find(const Digest& key) {
  using enum Pack::State;
  for (auto [item, end] = items_.equal_range(key); item != end; ++item) {
    Pack& pack = *item->second.pack;
    if (pack.state == kUnchecked) {
      pack.state = has_sound_items(pack.file) ? kSound : kDamaged;
      if (pack.state == kDamaged) unlink(pack.path.c_str());
    }
    if (pack.state == kDamaged) continue;
    bytes_read_ += item->second.bytes.size();
    return SharedBytes{item->second.bytes, pack.file.owner};
  }
  return {};
}

void Store::add(const Digest& key, SharedBytes data) {
  must_save_ = true;
  offer(key, std::move(data));
}

void Store::offer(const Digest& key, SharedBytes data) {
  has_sufficed_ = false;
  added_.emplace_back(key, std::move(data));
}

void Store::save() {
  const auto added = std::exchange(added_, {});
  // A model with nothing to keep still gets a pack, which says so.
  const bool must_save = std::exchange(must_save_, false) || packs_.empty();
  if (must_save ? packs_.size() >= kMaxPacks : added.empty() || packs_.size() >= kMaxPacks / 2) {
    return;
  }

  static constexpr std::array<std::byte, kAlignment> kPadding{};
  std::vector<Record> records(added.size());
  Header header;
  std::vector parts = {std::as_bytes(std::span<const Header>(&header, 1)),
                       std::as_bytes(std::span(records))};
  size_t end = parts[0].size() + parts[1].size();
  Digest name = stamp_;  // Two processes that make the same items replace each other's pack.
  for (Record* record = records.data(); const auto& [key, data] : added) {
    const size_t offset = round_up(end, kAlignment);
    parts.insert(parts.end(), {std::span(kPadding).first(offset - end), data.bytes});
    *record++ = {key, Digest().with(data.bytes), offset, data.bytes.size()};
    end = offset + data.bytes.size();
    name = name.with(key);
  }
  header = header_of(stamp_, records, end);

  const std::string path = formatted("{}/{}{}", folder_, to_hex(name), kPackSuffix);
  std::error_code error;
  fs::create_directories(folder_, error);  // It may have been cleared meanwhile.
  error = write_atomically(path, parts);
  if (error && must_save) fail_to_write(folder_, error);
  if (error) return;
  bytes_written_ += end;
  open_unless_damaged(path);
}

}  // namespace twite
