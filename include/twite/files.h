// Writes files whole or not at all. Failures throw Error with the path and the cause.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace twite {

// Files that get their names only once all of them are whole. Without commit(), none is left, and
// earlier files of those names stay as they were.
class PendingFiles {
 public:
  PendingFiles() = default;
  PendingFiles(const PendingFiles&) = delete;
  PendingFiles& operator=(const PendingFiles&) = delete;
  ~PendingFiles();

  void add(const std::string& path, std::string_view contents);  // Makes its folder too.
  void commit();

 private:
  std::vector<std::string> paths_;
};

void write_file(const std::string& path, std::string_view contents);  // The same for one file.

}  // namespace twite
