#include "files/file.h"

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "twite/error.h"
#include "twite/type.h"

namespace twite::cli {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

void check(bool succeeded, const std::string& path) {
  if (!succeeded) fail("cannot read {}: {}", path, std::generic_category().message(errno));
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  check(file != nullptr, path);
  std::string contents;
  std::string block(size_t{1} << 16, '\0');
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    contents.append(block, 0, count);
    require(std::ssize(contents) <= kMaxTensorBytes, "{} is larger than any tensor", path);
  }
  check(std::ferror(file.get()) == 0, path);
  return contents;
}

}  // namespace twite::cli
