// Optimises a model, and writes it in a format that other runtimes read too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "twite/model.h"

#pragma GCC visibility push(default)
namespace twite {

enum class FileFormat : uint8_t { kTflite, kCircle, kOnnx, kNnpackage };

FileFormat parse_format(std::string_view name);  // tflite, circle, onnx or nnpackage
FileFormat format_of(const std::string& path);   // By its extension. Throws if that names none.
std::string_view to_string(FileFormat format);

struct ConvertOptions {
  FileFormat format = FileFormat::kTflite;  // That the result will be saved in.

  // Tensors, by their names in the file, that become the inputs or the outputs.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;

  // For those new inputs whose shapes do not follow from the model's inputs.
  std::map<std::string, Shape, std::less<>> shapes;

  bool channels_last = false;  // Inputs and outputs that have their channels first get them last.
  std::vector<std::string> disabled_rules;  // Names of rules or passes, or "all".

  // Hears of each size that is assumed, and of each tensor whose channels move.
  std::function<void(const std::string&)> on_note;
};

// The model at its inputs' default shapes, after the rewrites that suit every runtime. An open
// batch size is 1; LoadOptions::shapes must give other open sizes.
Model convert_model(const Model& model, const ConvertOptions& options = {});

// The contents of a file that holds a result of convert_model or quantize_model. An nnpackage is a
// folder, and so has none. Throws Unsupported, naming every layer that the format cannot express.
std::string serialize_model(const Model& model, FileFormat format);

// Writes that, by default in the format that the path names, and gives its size in bytes. A failure
// or an interruption leaves whatever was there before.
size_t save_model(const Model& model, const std::string& path,
                  std::optional<FileFormat> format = {});

// Throws now what writing there would throw after long work. A page, or any other plain file, needs
// no format.
void require_writable(const std::string& path, std::optional<FileFormat> format = {});

// Throws if writing one of `results` would replace a source, the package that one is in, or another
// result. Empty paths are ignored. A model's sources are its `paths`.
void require_separate(const std::vector<std::string>& sources,
                      const std::vector<std::string>& results);

}  // namespace twite
#pragma GCC visibility pop
