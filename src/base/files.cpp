#include "twite/files.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>

#include <sys/stat.h>
#include <unistd.h>

#include "twite/error.h"

namespace twite {
namespace {

namespace fs = std::filesystem;

std::atomic<int> writers = 0;
std::atomic<int> deferred_signal = 0;

void die_unless_writing() {
  const int number = deferred_signal;
  if (number == 0 || writers > 0) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

void defer(int number) {
  deferred_signal = number;
  die_unless_writing();
}

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

void check(bool succeeded, const std::string& path) {
  if (!succeeded) fail("cannot write {}: {}", path, std::generic_category().message(errno));
}

}  // namespace

PendingFiles::PendingFiles() { ++writers; }

PendingFiles::~PendingFiles() {
  for (const File& file : files_) unlink(file.temporary.c_str());
  for (; !new_folders_.empty(); new_folders_.pop_back()) rmdir(new_folders_.back().c_str());
  --writers;
  die_unless_writing();
}

void PendingFiles::add(const std::string& path, std::string_view contents) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path, error), error);
  require(!error, "cannot write {}: {}", path, error.message());
  struct stat earlier{};
  const bool replaces = stat(target.c_str(), &earlier) == 0;
  require(!replaces || S_ISREG(earlier.st_mode), "cannot write {}: it is {}", path,
          S_ISDIR(earlier.st_mode) ? "a folder" : "not a regular file");

  fs::path folder;
  for (const fs::path& part : target.parent_path()) {
    if (fs::exists(folder /= part, error)) continue;
    check(mkdir(folder.c_str(), 0777) == 0 || errno == EEXIST, path);
    new_folders_.push_back(folder);
  }

  std::unique_ptr<std::FILE, Close> file;
  std::string temporary;
  for (size_t attempt = files_.size(); !file; ++attempt) {
    temporary = folder / formatted("twite-{}-{}.tmp", getpid(), attempt);
    file.reset(std::fopen(temporary.c_str(), "wbxe"));
    check(file || errno == EEXIST, path);
  }
  files_.push_back({path, target, temporary});
  if (replaces) fchmod(fileno(file.get()), earlier.st_mode & 0777U);
  check(std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() &&
            std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
            std::fclose(file.release()) == 0,
        path);
}

void PendingFiles::commit() {
  require(deferred_signal == 0, "interrupted");
  for (const File& file : files_) {
    check(std::rename(file.temporary.c_str(), file.target.c_str()) == 0, file.path);
  }
  files_.clear();
  new_folders_.clear();
}

void write_file(const std::string& path, std::string_view contents) {
  PendingFiles files;
  files.add(path, contents);
  files.commit();
}

void clean_up_files_on_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, defer) == SIG_IGN) std::signal(number, SIG_IGN);  // As under nohup.
  }
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace twite
