#include "base/file.h"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "twite/error.h"

namespace twite {
namespace {

[[noreturn]] void fail_from_errno(std::string_view action) {
  fail("cannot {} the file: {}", action, std::generic_category().message(errno));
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
  const auto size = static_cast<size_t>(status.st_size);
  require(static_cast<off_t>(size) == status.st_size, "the file is too large for this machine");
  if (size == 0) return {};

  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) fail_from_errno("map");
  return {{static_cast<const std::byte*>(data), size},
          std::shared_ptr<void>(data, [size](void* mapping) { munmap(mapping, size); })};
}

}  // namespace twite
