// Tells the formats apart, and explains files that are none of them.
#include <algorithm>
#include <array>
#include <filesystem>

#include "base/budget.h"
#include "base/mapping.h"
#include "formats/importer.h"
#include "formats/nnpackage/files.h"
#include "formats/nnpackage/import.h"
#include "formats/onnx/import.h"
#include "formats/tflite/import.h"
#include "twite/model.h"
#include "twite/registry.h"

namespace twite {
namespace {

struct Impostor {
  std::string_view start;
  std::string_view explanation;
};

// What people most often have in place of a model.
constexpr auto kImpostors = std::to_array<Impostor>({
    {"version https://git-lfs",
     "it is a Git LFS pointer, not a model; fetch the real file with `git lfs pull`"},
    {"<!DOCTYPE", "it is a web page, not a model; download the raw file"},
    {"<!doctype", "it is a web page, not a model; download the raw file"},
    {"<html", "it is a web page, not a model; download the raw file"},
    {"\x1f\x8b", "it is compressed with gzip; unpack it first"},
    {"\x89HDF", "it is a Keras HDF5 file; export the model as TFLite or ONNX"},
    {"PK\x03\x04",
     "it is a zip archive, such as a PyTorch checkpoint; export it as TFLite or ONNX"},
});

// Reads a model through a reader of `folder`, and tells it which files those were.
Model from_folder(const std::filesystem::path& folder,
                  const std::function<Model(const PackageReader&)>& import) {
  std::vector<std::string> opened;
  Model model = import([&, read = nnpackage::folder_reader(folder)](const std::string& path) {
    opened.push_back(folder / path);
    return read(path);
  });
  model.paths = std::move(opened);
  return model;
}

// A circle model may run others from its folder.
Model import_tflite(const Source& source, const LoadOptions& options) {
  const std::filesystem::path path = source.path;
  const auto import = [&](const PackageReader& read) {
    return nnpackage::Files(read).import(path.filename(), source, options);
  };
  const PackageReader no_folder = [](const std::string& /*path*/) -> std::optional<PackageFile> {
    unsupported("a model in memory cannot run other files; load it by its path");
  };
  return path.empty() ? import(no_folder) : from_folder(path.parent_path(), import);
}

Model import(const SharedBytes& file, const std::string& path, const LoadOptions& options) {
  const Source source{file, path, identity_of(file)};
  const std::span<const std::byte> bytes = file.bytes;
  require(!bytes.empty(), "the file is empty");
  if (tflite::recognizes(bytes)) return import_tflite(source, options);
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const Impostor& impostor : kImpostors) {
    require(!text.starts_with(impostor.start), "{}", impostor.explanation);
  }
  if (onnx::recognizes(bytes)) return onnx::import(source, options);
  fail("it is not a TFLite, circle or ONNX model, or its start is truncated or damaged");
}

Model load(std::string name, const LoadOptions& options, const std::function<Model()>& read) {
  const auto budget = std::make_shared<Budget>(options.memory_limit);
  const Budget::Scope scope(budget);
  try {
    Model model = read();
    model.name = std::move(name);
    return model;
  } catch (...) {
    rethrow_within(name);
  }
}

}  // namespace

Model load_model(const std::string& path, const LoadOptions& options) {
  const auto package = [&](const PackageReader& read) { return load_package(path, read, options); };
  std::error_code error;
  Model model = std::filesystem::is_directory(path, error)
                    ? from_folder(path, package)
                    : load(path, options, [&] { return import(map_file(path), path, options); });
  model.paths.insert(model.paths.begin(), path);
  return model;
}

Model load_model(std::span<const std::byte> bytes, const LoadOptions& options,
                 std::shared_ptr<const void> owner) {
  return load(std::string(Model::kUnnamed), options,
              [&] { return import(nnpackage::readable({bytes, std::move(owner)}), "", options); });
}

Model load_package(const std::string& name, const PackageReader& read, const LoadOptions& options) {
  return load(name, options, [&] {
    require(read(std::string(kPackageManifest)).has_value(),
            "it is a folder, but not an nnpackage, as it has no {}", kPackageManifest);
    return nnpackage::import(read, options);
  });
}

std::vector<std::string> built_in_operators(std::string_view format) {
  require(format == "onnx" || format == "tflite" || format == "circle",
          "{} is no format; the choices are onnx, tflite, circle", in_quotes(format));
  std::vector<std::string> names =
      format == "onnx" ? onnx::operator_names() : tflite::operator_names(format == "circle");
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace twite
