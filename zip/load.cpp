#include "load.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "twite/package.h"
#include "zip.h"

namespace twite::zip {
namespace {

constexpr std::string_view kMagic = "PK\x03\x04";

// The package's root is the archive's, or one folder down.
std::optional<std::string> find_root(const std::vector<std::string>& paths) {
  if (std::ranges::count(paths, kPackageManifest) > 0) return "";
  std::optional<std::string> root;
  for (const std::string& path : paths) {
    const size_t below = path.find('/') + 1;
    if (path.substr(below) != kPackageManifest) continue;
    require(!root, "the zip archive holds more than one nnpackage");
    root = path.substr(0, below);
  }
  return root;
}

// An archive that is no package goes to the library, which says what it is.
template <class Source>
Model load_archive(const std::string& name, const Source& source, const LoadOptions& options) {
  std::shared_ptr<const Files> files;
  std::optional<std::string> root;
  try {
    const Archive archive(source);
    root = find_root(archive.names());
    if (root && options.memory_limit > 0 && archive.unpacked_bytes() > options.memory_limit) {
      throw OutOfMemory(formatted("the zip archive unpacks to {} bytes, and the memory limit is {}",
                                  archive.unpacked_bytes(), options.memory_limit));
    }
    if (root) files = std::make_shared<Files>(archive.unpack());
  } catch (const Error&) {
    rethrow_within(name);
  }
  if (!root) return twite::load_model(source, options);
  const auto read = [&](const std::string& path) -> std::optional<PackageFile> {
    const auto found = files->find(*root + path);
    if (found == files->end()) return std::nullopt;
    return PackageFile{std::as_bytes(std::span(found->second)), files};
  };
  return load_package(name, read, options);
}

}  // namespace

Model load_model(const std::string& path, const LoadOptions& options) {
  std::string start(kMagic.size(), '\0');
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) {
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  }
  if (start != kMagic) return twite::load_model(path, options);
  Model model = load_archive(path, path, options);
  model.paths = {path};
  return model;
}

Model load_model(std::span<const std::byte> bytes, const LoadOptions& options) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return text.starts_with(kMagic) ? load_archive(std::string(Model::kUnnamed), bytes, options)
                                  : twite::load_model(bytes, options);
}

}  // namespace twite::zip
