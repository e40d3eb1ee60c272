#include "formats/nnpackage/files.h"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "base/buffer.h"
#include "base/mapping.h"
#include "formats/tflite/import.h"

namespace twite::nnpackage {
namespace {

namespace fs = std::filesystem;

void require_inside(const fs::path& relative) {
  require(!relative.empty() && relative.is_relative() && *relative.begin() != "..",
          "the path leads out of the model's folder");
}

}  // namespace

PackageReader folder_reader(const std::string& folder) {
  return [folder](const std::string& path) -> std::optional<PackageFile> {
    std::error_code error;
    const fs::path root = fs::canonical(folder.empty() ? "." : folder, error);
    const fs::path file = error ? root : fs::canonical(root / path, error);
    if (error == std::errc::no_such_file_or_directory) return std::nullopt;
    require(!error, "cannot open the file: {}", error.message());
    require_inside(file.lexically_relative(root));
    const SharedBytes mapped = map_file(file);
    return PackageFile{mapped.bytes, mapped.owner};
  };
}

// FlatBuffers must start on a boundary that suits their scalars.
SharedBytes readable(const PackageFile& file) {
  if (file.owner && reinterpret_cast<uintptr_t>(file.bytes.data()) % alignof(int64_t) == 0) {
    return {file.bytes, file.owner};
  }
  const auto copy = std::make_shared<Buffer>(file.bytes.size());
  std::copy(file.bytes.begin(), file.bytes.end(), copy->data());
  return {{copy->data(), copy->size()}, copy};
}

SharedBytes Files::open(const std::string& path) const {
  const std::optional<PackageFile> file = read_(path);
  require(file.has_value(), "there is no such file");
  return readable(*file);
}

Model Files::load(const std::string& location, const LoadOptions& options) {
  try {
    require(!location.empty() && location.find('\0') == std::string::npos, "it is not a path");
    const fs::path folder = callers_.empty() ? "" : fs::path(callers_.back()).parent_path();
    const std::string path = (folder / location).lexically_normal();
    require_inside(path);
    require(++loads_ <= kMaxLoads, "more than {} models are listed or called", kMaxLoads);
    const SharedBytes file = open(path);
    const Source source{file, "", identity_of(file)};
    if (!tflite::recognizes(source.file.bytes)) unsupported("it is not a circle or TFLite model");
    return import(path, source, options);
  } catch (const Error&) {
    rethrow_within(in_quotes(location));
  }
}

Model Files::import(const std::string& path, const Source& source, const LoadOptions& options) {
  require(std::count(callers_.begin(), callers_.end(), path) == 0, "the model runs itself");
  require(callers_.size() < kMaxNesting, "models run others more than {} deep", kMaxNesting);
  callers_.push_back(path);
  const auto leave = [](std::vector<std::string>* callers) { callers->pop_back(); };
  const std::unique_ptr<std::vector<std::string>, decltype(leave)> leaver(&callers_, leave);
  Model model = tflite::import(source, options, std::bind_front(&Files::load, this));
  model.name = path;
  return model;
}

}  // namespace twite::nnpackage
