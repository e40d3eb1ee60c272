// Chooses a format, and hands a model to its writer.
#include <algorithm>
#include <array>
#include <filesystem>

#include "base/choices.h"
#include "formats/export.h"
#include "formats/nnpackage/export.h"
#include "formats/onnx/write/write.h"
#include "formats/tflite/write/write.h"
#include "twite/convert.h"
#include "twite/files.h"
#include "twite/package.h"
#include "twite/passes.h"

namespace twite {
namespace {

constexpr auto kFormatNames =
    std::to_array<std::string_view>({"tflite", "circle", "onnx", "nnpackage"});

// Changes the order of axes, and leaves the layers as they are.
void cancel_transposes(Graph& graph) {
  OptimizeOptions options{.disabled_rules = pass_names()};
  for (std::string& rule : rule_names()) options.disabled_rules.push_back(std::move(rule));
  for (const char* name : {"simplify", "layout", "drop-move", "merge-reshapes", "merge-transposes",
                           "transpose-to-reshape", "transpose-into-weights"}) {
    std::erase(options.disabled_rules, name);
  }
  optimize(graph, options);
}

Exported write(const Model& model, FileFormat format) {
  switch (format) {
    case FileFormat::kOnnx:
      return onnx::write(model, cancel_transposes);
    case FileFormat::kTflite:
    case FileFormat::kCircle:
      return tflite::write(model, format == FileFormat::kCircle);
    default:
      unsupported("there is no writer of {} files", format);
  }
}

}  // namespace

std::string_view to_string(FileFormat format) {
  return kFormatNames.at(static_cast<size_t>(format));
}

FileFormat parse_format(std::string_view name) {
  return parse_choice<FileFormat>("format", name, kFormatNames);
}

FileFormat format_of(const std::string& path) {
  if (path.ends_with('/') || path.ends_with(".nnpkg")) return FileFormat::kNnpackage;
  for (const std::string_view name : kFormatNames) {
    if (path.ends_with(formatted(".{}", name))) return parse_format(name);
  }
  fail("{} names no format: end it in .tflite, .circle, .onnx or .nnpackage", path);
}

std::string serialize_model(const Model& model, FileFormat format) {
  require(format != FileFormat::kNnpackage, "an nnpackage is a folder, so it can only be saved");
  require_runnable(model);
  Exported file = write(model, format);
  if (file.blockers.empty()) return std::move(file.bytes);

  std::vector<std::string> lines;  // A layer may have become several nodes.
  std::string list;
  for (const Blocker& blocker : file.blockers) {
    const std::string line = formatted("\n  {}: {}", blocker.layer, blocker.reason);
    if (std::count(lines.begin(), lines.end(), line) == 0) list += lines.emplace_back(line);
  }
  unsupported("{} cannot be written as {}: {} {} no form there{}", model.name, format, lines.size(),
              lines.size() == 1 ? "layer has" : "layers have", list);
}

void require_writable(const std::string& path, std::optional<FileFormat> format) {
  const bool is_folder = format == FileFormat::kNnpackage;
  PendingFiles().add(is_folder ? formatted("{}/{}", path, kPackageManifest) : path, "");
}

void require_separate(const std::vector<std::string>& sources,
                      const std::vector<std::string>& results) {
  namespace fs = std::filesystem;
  std::error_code unreadable;  // Writing will say why.
  const auto place = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, unreadable), unreadable);
  };
  std::vector<std::string> taken = sources;
  std::erase(taken, "");
  for (const std::string& result : results) {
    if (result.empty()) continue;
    for (const std::string& other : taken) {
      const bool is_its_package = other.ends_with(".circle") &&
                                  fs::equivalent(result, place(other).parent_path(), unreadable);
      const bool is_same =
          place(result) == place(other) || fs::equivalent(result, other, unreadable);
      require(!is_same && !is_its_package, "writing {} would overwrite {}", result, other);
    }
    taken.push_back(result);
  }
}

size_t save_model(const Model& model, const std::string& path, std::optional<FileFormat> format) {
  if (!format) format = format_of(path);
  if (format == FileFormat::kNnpackage) {
    return nnpackage::save(path, serialize_model(model, FileFormat::kCircle));
  }
  const std::string bytes = serialize_model(model, *format);
  write_file(path, bytes);
  return bytes.size();
}

}  // namespace twite
