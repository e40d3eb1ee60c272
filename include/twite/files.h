// Writes files whole or not at all. Failures throw Error with the path and the cause.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace twite {

// Files that get their names only once all of them are whole. Without commit(), none is left, and
// earlier files of those names stay as they were.
class PendingFiles {
 public:
  PendingFiles();
  PendingFiles(const PendingFiles&) = delete;
  PendingFiles& operator=(const PendingFiles&) = delete;
  ~PendingFiles();

  // Makes its folder too. A link is followed, and an earlier file hands on its permissions.
  void add(const std::string& path, std::string_view contents);
  void commit();

 private:
  struct File {
    std::string path;
    std::string target;  // Where the path leads.
    std::string temporary;
  };

  std::vector<File> files_;
  std::vector<std::string> new_folders_;  // Inner ones after outer ones.
};

void write_file(const std::string& path, std::string_view contents);  // The same for one file.

// For a program's main(): SIGINT, SIGTERM and SIGHUP then end the process only once pending files
// are removed, and a limit on the size of files gives an Error instead of SIGXFSZ.
void clean_up_files_on_signals();

}  // namespace twite
#pragma GCC visibility pop
