#include "formats/onnx/external_data.h"

#include <charconv>
#include <filesystem>

#include "base/mapping.h"

namespace twite::onnx {
namespace {

using Path = std::filesystem::path;

uint64_t to_size(const proto::Entry& entry) {
  const auto& [key, text] = entry;
  uint64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  require(error == std::errc() && end == text.data() + text.size(), "the {} of its data is {}", key,
          in_quotes(text));
  return size;
}

Path real_path(const Path& path) {
  std::error_code error;
  Path real = std::filesystem::canonical(path, error);
  require(!error, "cannot open the file: {}", error.message());
  return real;
}

bool stays_inside(const Path& relative) {
  return !relative.empty() && relative.is_relative() && *relative.begin() != "..";
}

// A download cache links both the model and its data into a store, so a link may also lead to
// the folder where the model really is.
Path resolve(const Path& model, const Path& location) {
  require(stays_inside(location.lexically_normal()), "it is not in the model's folder");
  const Path folder = real_path(model.has_parent_path() ? model.parent_path() : ".");
  Path real = real_path(folder / location);
  require(stays_inside(real.lexically_relative(folder)) ||
              stays_inside(real.lexically_relative(real_path(model).parent_path())),
          "it links to a file outside the model's folder");
  return real;
}

}  // namespace

const Source& ExternalData::open(std::string_view location) try {
  require(!model_path_.empty(), "a model given as bytes has no folder; load it by its path");
  require(location.find('\0') == std::string_view::npos, "the path contains a null character");
  const std::string path = resolve(model_path_, location);
  if (!files_.contains(path)) {
    const SharedBytes file = map_file(path);
    files_.emplace(path, Source{file, path, identity_of(file)});
  }
  return files_.at(path);
} catch (const Error&) {
  rethrow_within("external data " + in_quotes(location));
}

Constant::Ptr ExternalData::constant(const Type& type, std::span<const proto::Entry> entries) {
  std::string_view location;
  uint64_t offset = 0;
  uint64_t length = type.bytes();
  for (const proto::Entry& entry : entries) {
    if (entry.first == "location") location = entry.second;
    if (entry.first == "offset") offset = to_size(entry);
    if (entry.first == "length") length = to_size(entry);
  }
  const Source& source = open(location);
  const proto::Bytes bytes = source.file.bytes;
  require(offset <= bytes.size() && length <= bytes.size() - offset,
          "external data {} has {} bytes, too few for {} at offset {}", in_quotes(location),
          bytes.size(), length, offset);
  return source.constant(type,
                         bytes.subspan(static_cast<size_t>(offset), static_cast<size_t>(length)));
}

std::vector<std::string> ExternalData::paths() const {
  std::vector<std::string> paths;
  for (const auto& file : files_) paths.push_back(file.first);
  return paths;
}

}  // namespace twite::onnx
