// The files that a model may refer to: those of its package, or of its own folder.
#pragma once

#include <string>
#include <vector>

#include "base/file.h"
#include "formats/importer.h"
#include "twite/package.h"

namespace twite::nnpackage {

// Maps the files below a folder, and follows no link out of it.
PackageReader folder_reader(const std::string& folder);

// Bytes that can be read in place: the same ones if they are owned and aligned, or else a copy.
SharedBytes readable(const PackageFile& file);

class Files {
 public:
  static constexpr int kMaxLoads = 256;
  static constexpr size_t kMaxNesting = 8;

  explicit Files(PackageReader read) : read_(std::move(read)) {}

  SharedBytes open(const std::string& path) const;

  // `location` is relative to the model that is being read, or else to the root.
  Model load(const std::string& location, const LoadOptions& options);

  // Reads a model that lies at `path`, and those that it runs.
  Model import(const std::string& path, const Source& source, const LoadOptions& options);

 private:
  PackageReader read_;
  std::vector<std::string> callers_;  // The models that are being read.
  int loads_ = 0;
};

}  // namespace twite::nnpackage
