#include "files/file.h"

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>

#include <unistd.h>

#include "twite/error.h"
#include "twite/type.h"

namespace twite::cli {
namespace {

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

void check(bool succeeded, std::string_view action, const std::string& path) {
  if (!succeeded) fail("cannot {} {}: {}", action, path, std::generic_category().message(errno));
}

std::string temporary_for(const std::string& path) {
  return formatted("{}.{}.tmp", path, getpid());
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  check(file != nullptr, "read", path);
  std::string contents;
  std::string block(size_t{1} << 16, '\0');
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    contents.append(block, 0, count);
    require(std::ssize(contents) <= kMaxTensorBytes, "{} is larger than any tensor", path);
  }
  check(std::ferror(file.get()) == 0, "read", path);
  return contents;
}

PendingFiles::~PendingFiles() {
  for (const std::string& path : paths_) std::remove(temporary_for(path).c_str());
}

void PendingFiles::add(const std::string& path, std::string_view contents) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path(), error);
  require(!error, "cannot write {}: {}", path, error.message());
  paths_.push_back(path);
  File file(std::fopen(temporary_for(path).c_str(), "wb"));
  check(file && std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
            std::fclose(file.release()) == 0,
        "write", path);
}

void PendingFiles::commit() {
  for (const std::string& path : paths_) {
    check(std::rename(temporary_for(path).c_str(), path.c_str()) == 0, "write", path);
  }
  paths_.clear();
}

}  // namespace twite::cli
