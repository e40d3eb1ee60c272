// Whole files, read and written. Failures throw Error with the path and the cause.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace twite::cli {

std::string read_file(const std::string& path);  // Pipes too.

// Files that get their names only once all of them are whole. Without commit(), none is left.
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

}  // namespace twite::cli
