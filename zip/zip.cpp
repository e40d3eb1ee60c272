#include "zip.h"

#include <algorithm>
#include <memory>
#include <string_view>

#ifdef TWITE_WITH_ZIP
#include <minizip/unzip.h>
#endif

#include "twite/error.h"

namespace twite::zip {

#ifdef TWITE_WITH_ZIP

namespace {

// Lets minizip read from memory.
struct Cursor {
  std::string_view bytes;
  uint64_t position = 0;

  static Cursor& of(void* self) { return *static_cast<Cursor*>(self); }
  static void* open(void* self, const void* /*name*/, int /*mode*/) { return self; }
  static int succeed(void* /*self*/, void* /*stream*/) { return 0; }
  static ZPOS64_T tell(void* self, void* /*stream*/) { return of(self).position; }
  static long seek(void* self, void* /*stream*/, ZPOS64_T offset, int whence) {
    auto& [bytes, position] = of(self);
    const uint64_t base = whence == ZLIB_FILEFUNC_SEEK_SET   ? 0
                          : whence == ZLIB_FILEFUNC_SEEK_CUR ? position
                                                             : bytes.size();
    if (offset > bytes.size() - base) return -1;
    position = base + offset;
    return 0;
  }
  static uLong read(void* self, void* /*stream*/, void* out, uLong count) {
    auto& [bytes, position] = of(self);
    const size_t copied = bytes.copy(static_cast<char*>(out), count, position);
    position += copied;
    return copied;
  }
};

// Calls visit(name, size) with the archive positioned at each file, leaving out folders.
template <class Visit>
void for_each_file(unzFile archive, const Visit& visit) {
  unz_global_info64 directory{};
  require(unzGetGlobalInfo64(archive, &directory) == UNZ_OK, "the zip archive is damaged");
  require(directory.number_entry <= kMaxFiles, "the zip archive has more than {} files", kMaxFiles);
  std::string name(UINT16_MAX, '\0');
  for (uint64_t i = 0; i < directory.number_entry; ++i) {
    unz_file_info64 info{};
    require((i == 0 ? unzGoToFirstFile : unzGoToNextFile)(archive) == UNZ_OK &&
                unzGetCurrentFileInfo64(archive, &info, name.data(), name.size(), nullptr, 0,
                                        nullptr, 0) == UNZ_OK,
            "the zip archive is damaged");
    const std::string path = name.substr(0, info.size_filename);
    if (!path.ends_with('/')) visit(path, info.uncompressed_size);
  }
}

// Grows with the data that is there, not with the size that the archive claims.
std::string read_current(unzFile archive, const std::string& name, uint64_t size) {
  std::string contents;
  std::string chunk(1 << 16, '\0');
  int count = unzOpenCurrentFile(archive) == UNZ_OK ? 1 : -1;
  while (count > 0 && contents.size() <= size) {
    count = unzReadCurrentFile(archive, chunk.data(), static_cast<unsigned>(chunk.size()));
    contents.append(chunk, 0, std::max(count, 0));
  }
  require(count == 0 && contents.size() == size && unzCloseCurrentFile(archive) == UNZ_OK,
          "{} in the zip archive is damaged, encrypted, or not compressed by deflate",
          in_quotes(name));
  return contents;
}

// `source` is kept for as long as the archive is open.
std::shared_ptr<void> owned(unzFile archive, std::shared_ptr<Cursor> source = nullptr) {
  require(archive != nullptr, "no zip archive is there, or it is damaged");
  return {archive, [source = std::move(source)](unzFile open) { unzClose(open); }};
}

}  // namespace

Archive::Archive(const std::string& path) : handle_(owned(unzOpen64(path.c_str()))) {}

Archive::Archive(std::span<const std::byte> bytes) {
  const auto cursor =
      std::make_shared<Cursor>(Cursor{{reinterpret_cast<const char*>(bytes.data()), bytes.size()}});
  zlib_filefunc64_def io{Cursor::open, Cursor::read,    nullptr,         Cursor::tell,
                         Cursor::seek, Cursor::succeed, Cursor::succeed, cursor.get()};
  handle_ = owned(unzOpen2_64("", &io), cursor);
}

std::vector<std::string> Archive::names() const {
  std::vector<std::string> names;
  for_each_file(handle_.get(), [&](const std::string& name, uint64_t) { names.push_back(name); });
  return names;
}

uint64_t Archive::unpacked_bytes() const {
  uint64_t total = 0;
  for_each_file(handle_.get(), [&](const std::string& /*name*/, uint64_t size) {
    total += std::min(size, UINT64_MAX - total);
  });
  return total;
}

Files Archive::unpack(uint64_t max_bytes) const {
  require(unpacked_bytes() <= max_bytes, "the zip archive unpacks to more than {} bytes",
          max_bytes);
  Files files;
  for_each_file(handle_.get(), [&](const std::string& name, uint64_t size) {
    files[name] = read_current(handle_.get(), name, size);
  });
  return files;
}

#else

Archive::Archive(const std::string& /*path*/) {
  unsupported("Twite was built without zip support: configure with -DTWITE_WITH_ZIP=ON");
}

Archive::Archive(std::span<const std::byte> /*bytes*/) : Archive(std::string()) {}
std::vector<std::string> Archive::names() const { return {}; }
uint64_t Archive::unpacked_bytes() const { return 0; }
Files Archive::unpack(uint64_t /*max_bytes*/) const { return {}; }

#endif

}  // namespace twite::zip
